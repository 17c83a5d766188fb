package command

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/recoup/recoup/internal/host/usercmd"
	"github.com/recoup/recoup/internal/model/apierr"
)

// shellNotFound is the shell's exit code for a program that it cannot find.
const shellNotFound = 127

// missingPrograms returns the programs that a failed line names and that do not
// exist. The exit code alone is not enough: a test script that calls a missing
// program gives the same one, and that is a red gate for a fixer to mend.
func missingPrograms(spec usercmd.Spec, exitCode int) (missing []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(spec.Command.GetLine()), "")
	if exitCode != shellNotFound || err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() != "" {
			if _, err := spec.Env.LookPath(call.Args[0].Lit(), spec.Dir); err != nil {
				missing = append(missing, call.Args[0].Lit())
			}
		}
	}
	return missing
}

func notFound(program string, output []byte) error {
	if program == "sh" {
		return apierr.Fault(apierr.ToolMissing, output, "there is no sh to run commands with; put one on PATH, or on Windows install Git for Windows, which brings one")
	}
	if !filepath.IsAbs(program) && filepath.Base(program) != program {
		return apierr.Fault(apierr.ToolMissing, output,
			"the command %q does not exist or is not executable; a task's worktree has only what is committed, so commit it or give its absolute path", program)
	}
	return apierr.Fault(apierr.ToolMissing, output, "the command %q does not exist or is not executable; check its spelling and PATH", program)
}
