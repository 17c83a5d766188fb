package workspace

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

const (
	pageSize     = 1000
	maxReadBytes = 1 << 20
)

// AdoptLayout implements WorkspaceService.
func (s *Server) AdoptLayout(ctx context.Context, req *executorv1.AdoptLayoutRequest) (*executorv1.AdoptLayoutResponse, error) {
	if l, err := s.layouts.Find(req.GetWorkspaceId()); err == nil && req.GetLayout() == nil {
		s.retire(ctx, req.GetWorkspaceId(), l)
	}
	err := s.layouts.Adopt(req.GetWorkspaceId(), req.GetLayout())
	if err == nil && req.GetLayout() == nil {
		err = s.built.Forget(req.GetWorkspaceId())
	}
	return &executorv1.AdoptLayoutResponse{}, err
}

// open opens a file or a directory within a workspace's sources.
func (s *Server) open(id string, path []byte, want fs.FileMode) (*os.File, fs.FileInfo, error) {
	l, err := s.layouts.Find(id)
	if err != nil {
		return nil, nil, err
	}
	dir, rel, ok := l.Locate(string(path), false)
	if !ok {
		return nil, nil, apierr.New(apierr.Forbidden, "%q is not within the task's sources", path)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	// Opening a FIFO could block for ever.
	info, err := root.Stat(rel)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, apierr.New(apierr.NotFound, "there is no %q; list its directory to see what there is", path)
	} else if err == nil && info.Mode().Type() != want {
		return nil, nil, apierr.Invalid("%q is the wrong kind of file: directories are listed, and plain files read", path)
	}
	f, err := root.Open(rel)
	return f, info, err
}

// ListFiles implements WorkspaceService.
func (s *Server) ListFiles(_ context.Context, req *executorv1.ListFilesRequest) (*executorv1.ListFilesResponse, error) {
	after, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err != nil {
		return nil, apierr.Invalid("page_token is not one that a list gave")
	}
	dir, _, err := s.open(req.GetWorkspaceId(), req.GetPath(), fs.ModeDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	names = slices.DeleteFunc(names, func(name string) bool { return name <= string(after) })
	resp := new(executorv1.ListFilesResponse)
	if len(names) > pageSize {
		names, resp.NextPageToken = names[:pageSize], base64.RawURLEncoding.EncodeToString([]byte(names[pageSize-1]))
	}
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir.Name(), name)); err == nil {
			resp.Entries = append(resp.Entries, &executorv1.FileEntry{Name: []byte(name), IsDirectory: info.IsDir(), IsLink: info.Mode()&fs.ModeSymlink != 0})
		}
	}
	return resp, nil
}

// ReadFile implements WorkspaceService.
func (s *Server) ReadFile(_ context.Context, req *executorv1.ReadFileRequest) (*executorv1.ReadFileResponse, error) {
	if req.GetOffset() < 0 {
		return nil, apierr.Invalid("the offset must not be negative")
	}
	f, info, err := s.open(req.GetWorkspaceId(), req.GetPath(), 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.NewSectionReader(f, req.GetOffset(), maxReadBytes))
	return &executorv1.ReadFileResponse{Content: content, Size: info.Size()}, err
}
