package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/coder/acp-go-sdk"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const maxFileBytes = 8 << 20

var errNoTurn = errors.New("no turn is under way")

// client answers a session's agent. Outside a turn it reports no update, so the
// replay of a loaded conversation makes no phantom turn, and refuses requests,
// since the workspace may then be frozen.
type client struct{ s *session }

func (c client) Update(u acp.SessionUpdate) {
	if t := c.s.turn.Load(); t != nil {
		t.update(u)
	} else {
		c.s.replay.observe(u)
	}
}

func (c client) RequestPermission(ctx context.Context, req acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	answer := withdrawn
	if t := c.s.turn.Load(); t != nil {
		answer = t.rule(ctx, &c.s.questions, req.ToolCall)
	}
	return acp.RequestPermissionResponse{Outcome: outcome(answer, req.Options)}, nil
}

// openScope returns a source and a path within it. os.Root holds even if
// a link is swapped in after the check.
func (c client) openScope(path string, write bool) (*os.Root, string, error) {
	t := c.s.turn.Load()
	if t == nil {
		return nil, "", errNoTurn
	}
	t.noteFileAccess()
	if write && t.policy.Level == commonv1.PermissionLevel_PERMISSION_LEVEL_NONE {
		return nil, "", errors.New("this task may not write files")
	}
	scope := t.policy.Layout()
	dir, rel, ok := scope.Locate(path, write)
	if !ok {
		return nil, "", fmt.Errorf("%s is not among the files of the workspace %s", path, scope.Directory)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, "", err
	}
	// Opening a FIFO or a device could block for ever.
	if info, err := root.Stat(rel); err == nil && (!info.Mode().IsRegular() || !write && info.Size() > maxFileBytes) {
		return nil, "", errors.Join(fmt.Errorf("%s is not a plain file of at most 8 MiB", path), root.Close())
	}
	return root, rel, nil
}

func (c client) ReadTextFile(_ context.Context, req acp.ReadTextFileRequest) (resp acp.ReadTextFileResponse, err error) {
	root, rel, err := c.openScope(req.Path, false)
	if err != nil {
		return resp, err
	}
	defer root.Close()
	data, err := root.ReadFile(rel)
	lines := strings.SplitAfter(string(data), "\n")
	if req.Line != nil {
		lines = lines[min(max(*req.Line-1, 0), int64(len(lines))):]
	}
	if req.Limit != nil {
		lines = lines[:min(max(*req.Limit, 0), int64(len(lines)))]
	}
	return acp.ReadTextFileResponse{Content: strings.Join(lines, "")}, err
}

func (c client) WriteTextFile(_ context.Context, req acp.WriteTextFileRequest) (resp acp.WriteTextFileResponse, err error) {
	root, rel, err := c.openScope(req.Path, true)
	if err != nil {
		return resp, err
	}
	defer root.Close()
	f, err := c.s.env.Load().Umask().OpenToWrite(root, rel)
	if err != nil {
		return resp, err
	}
	err = overwrite(f, []byte(req.Content))
	return resp, errors.Join(err, f.Close())
}

// overwrite keeps the file itself, with its owner and links. The file grows before
// any of it changes, so a full disk leaves it as it was.
func overwrite(f *os.File, data []byte) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	shared := min(info.Size(), int64(len(data)))
	if _, err := f.WriteAt(data[shared:], shared); err != nil {
		return errors.Join(err, f.Truncate(shared))
	}
	if _, err := f.WriteAt(data[:shared], 0); err != nil {
		return err
	}
	return f.Truncate(int64(len(data)))
}
