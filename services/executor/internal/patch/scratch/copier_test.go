package scratch

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

func TestAJunctionIsRefusedAndNotLeftOut(t *testing.T) {
	entries := testenv.Must(fs.ReadDir(fstest.MapFS{"pkg": {Mode: fs.ModeIrregular}}, "."))(t)
	c := &copier{state: new(gitstate.State), base: &baseline{Move: repoint.Move{From: "/live", To: "/copy"}}}
	if err := c.copyLeaf(t.Context(), treecopy.Leaf{DirEntry: entries[0], Path: "node_modules/pkg"}); err == nil || !strings.Contains(err.Error(), "node_modules/pkg is a junction") {
		t.Errorf("got %v", err)
	}
}
