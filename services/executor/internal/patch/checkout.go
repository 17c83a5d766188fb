package patch

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

// checkOut has one repository of a copy hold a commit, in place of all its work.
func checkOut(ctx context.Context, g git.Git, scratch *executorv1.Scratch, checkout *executorv1.ScratchCheckout) error {
	dir, err := repoint.Directory(scratch, checkout.GetDirectory())
	if err != nil {
		return err
	}
	// A .git that is a file or a link would lead the reset to the live checkout.
	gitDir := filepath.Join(dir, ".git")
	if info, err := os.Lstat(gitDir); err != nil || !info.IsDir() {
		return apierr.Invalid("%s is not the top of a checkout", checkout.GetDirectory())
	}
	g = g.At(dir, gitDir).WithoutHooks()
	var kept []string
	for _, path := range checkout.GetKeptPaths() {
		kept = append(kept, string(path))
	}
	// What is added first is removed by the reset.
	if _, err = g.AddAll(ctx, kept); err == nil {
		var commit string
		if commit, err = g.Text(ctx, "rev-parse", "--verify", "--end-of-options", checkout.GetCommit()+"^{commit}"); err == nil {
			err = g.Run(ctx, "reset", "--quiet", "--hard", "--no-recurse-submodules", commit, "--")
		}
	}
	return git.Quote(err, apierr.RepositoryUnusable, "git cannot check out %.8s in a copy of %s", checkout.GetCommit(), checkout.GetDirectory())
}
