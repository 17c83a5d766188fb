package taskroot

import (
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// checkDirectory makes sure that the folder which a source's work is to be done in is there.
func checkDirectory(source *pb.Source, launchedBefore bool) error {
	if source.GetDirectory() == "" {
		return nil
	}
	top := sources.RealPath(source)
	dir := filepath.Join(top, source.GetDirectory())
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil && !paths.Within(top, resolved) {
		return apierr.Fault(apierr.WorkspaceConflict, nil, "the task's folder %s leads out of %s, through a link; name a folder inside it", source.GetDirectory(), sources.Name(source))
	}
	if info, err := os.Stat(dir); err != nil && !paths.IsMissing(err) {
		return err
	} else if err != nil || !info.IsDir() {
		advice := "it must be committed on the base"
		if launchedBefore {
			advice = "it has been moved or deleted since the task began. Put it back, or run: " + commands.Join("mkdir", "-p", dir)
		}
		return apierr.Fault(apierr.SourceMissing, nil, "the task's copy of %s has no folder %s to work in; %s", sources.Name(source), source.GetDirectory(), advice)
	}
	return nil
}

// noteSubfolder tells whoever named a folder of a repository that the task works at its top.
func (s *stage) noteSubfolder(source *pb.Source, checkout string) {
	given, err := paths.Canonical(source.GetRepository())
	if err != nil || source.GetDirectory() != "" || checkout == "" || given == checkout || !paths.Within(checkout, given) {
		return
	}
	folder, _ := filepath.Rel(checkout, given) // It lies within.
	s.op.Notef("The agent and the gate work at the top of the repository, not in %s. To work there, give `run` %s.", folder, commands.Join("--dir", given))
}
