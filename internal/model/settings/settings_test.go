package settings

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/testenv"
)

// fakeDisk has /src/shop, a checkout with the folder web, and /src/shop-fix, a linked worktree of it.
type fakeDisk struct {
	workDir string
	remotes []string
}

func (d fakeDisk) Abs(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	return filepath.Join(d.workDir, path), nil
}

func (d fakeDisk) Exists(path string) bool {
	path, _ = d.Abs(path)
	return slices.Contains([]string{"/src", "/src/shop", "/src/shop/web", "/src/shop-fix"}, path)
}

func (fakeDisk) Canonical(path string) (string, error) {
	return strings.Replace(path, "/link-to-src", "/src", 1), nil
}

func (fakeDisk) Top(_ context.Context, dir string) string {
	for _, top := range []string{"/src/shop-fix", "/src/shop"} {
		if strings.HasPrefix(dir, top) {
			return top
		}
	}
	return ""
}

func (d fakeDisk) LinkedWorktree(ctx context.Context, dir string) (top, mainTop string, linked bool) {
	top = d.Top(ctx, dir)
	return top, "/src/shop", top == "/src/shop-fix"
}

func (d fakeDisk) RemoteURLs(context.Context) []string { return d.remotes }

// newResolver works in /src/shop, with a settings file and with only the given variables of Recoup's.
func newResolver(t *testing.T, file string, variables ...string) Resolver {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "RECOUP_") || name == "OPENAI_API_KEY" {
			t.Setenv(name, "")
		}
	}
	for _, entry := range variables {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return Resolver{File: testenv.Must(parse([]byte(file)))(t), Disk: fakeDisk{workDir: "/src/shop"}}
}

// wantMessage compares a message with one in protobuf's text format.
func wantMessage(t *testing.T, got proto.Message, text string) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
