//go:build unix

package workspace

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

func TestEachFormOfChanges(t *testing.T) {
	dir := testenv.Repo(t, "echo 1 >f; echo 1 >gone")
	testenv.Sh(t, dir, `git config diff.noprefix true; git config color.ui always; git config diff.external false
		echo 2 >f; rm gone; echo KEY=hunter2 >.env; ln -s f link; git init -q nested`)
	g := git.New(proc.Standalone(), testenv.Env(), dir)
	write := func(as form) string {
		var out strings.Builder
		if err := writeChanges(t.Context(), g, "", [][]byte{[]byte("link")}, &out, as); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if got := strings.ReplaceAll(write(names), "\x00", " "); got != "A nested/ A .env M f D gone " {
		t.Errorf("the names are %q", got)
	}
	for as, hasSecret := range map[form]bool{exact: true, readable: false} {
		got := write(as)
		if !strings.Contains(got, "--- a/f\n+++ b/f\n") || strings.Contains(got, "hunter2") != hasSecret {
			t.Errorf("form %d is:\n%s", as, got)
		}
	}
	if err := writeChanges(t.Context(), g.In(dir+"/missing"), "", nil, nil, names); !apierr.Is(err, apierr.NotFound) {
		t.Errorf("a directory that is gone gave %v", err)
	}
}

func serverFor(t *testing.T, script string) *Server {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir task; echo secret >outside; cd task; "+script)
	s := &Server{layouts: testenv.Must(layout.Open(t.TempDir()))(t)}
	given := &executorv1.Layout{Directory: dir + "/task", Sources: []*executorv1.SourceRoot{{Path: dir + "/task"}}}
	if err := s.layouts.Adopt("task", given); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyPlainFilesInTheSourcesAreRead(t *testing.T) {
	s := serverFor(t, "printf abc >f; mkfifo fifo; ln -s ../outside out")
	read := func(path string) (*executorv1.ReadFileResponse, error) {
		return s.ReadFile(t.Context(), &executorv1.ReadFileRequest{WorkspaceId: "task", Path: []byte(path), Offset: 1})
	}
	if got := testenv.Must(read("f"))(t); string(got.GetContent()) != "bc" || got.GetSize() != 3 {
		t.Errorf("from its second byte, the file is %v", got)
	}
	for path, want := range map[string]commonv1.ErrorReason{
		"missing":    apierr.NotFound,
		"fifo":       apierr.InvalidArgument,
		".":          apierr.InvalidArgument,
		"out":        apierr.Forbidden,
		"../outside": apierr.Forbidden,
	} {
		if _, err := read(path); !apierr.Is(err, want) {
			t.Errorf("%s gave %v, want %v", path, err, want)
		}
	}
}

func TestALongListComesInPages(t *testing.T) {
	s := serverFor(t, "touch $(seq 1000 2000)")
	req := &executorv1.ListFilesRequest{WorkspaceId: "task"}
	first := testenv.Must(s.ListFiles(t.Context(), req))(t)
	req.PageToken = first.GetNextPageToken()
	second := testenv.Must(s.ListFiles(t.Context(), req))(t)
	rest := second.GetEntries()
	if len(first.GetEntries()) != pageSize || len(rest) != 1 || string(rest[0].GetName()) != "2000" || second.GetNextPageToken() != "" {
		t.Errorf("the first page has %d entries, and the second is %v", len(first.GetEntries()), second)
	}
}
