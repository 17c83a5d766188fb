package commands

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// LeadingPrograms returns the programs that a command is sure to look for. It stops at
// whatever could change where they are found, such as a cd, a variable or a condition.
func LeadingPrograms(c *commonv1.Command) (programs []string) {
	if argv := c.GetArgv(); len(argv) > 0 {
		return argv[:1]
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(c.GetLine()), "")
	if err != nil {
		return nil
	}
	var walk func(*syntax.Stmt) (goesOn bool)
	walk = func(stmt *syntax.Stmt) bool {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.BinaryCmd:
			return cmd.Op != syntax.OrStmt && walk(cmd.X) && walk(cmd.Y)
		case *syntax.CallExpr:
			if len(cmd.Assigns) > 0 || cmd.Args[0].Lit() == "" {
				return false
			}
			program := cmd.Args[0].Lit()
			isPath := strings.Contains(program, "/")
			// An earlier command may build one that is named by its path, and the shell expands these signs.
			if interp.IsBuiltin(program) || isPath && len(programs) > 0 || strings.ContainsAny(program, `~*?[\`) {
				return false
			}
			programs = append(programs, program)
			return true
		}
		return false
	}
	for _, stmt := range file.Stmts {
		if !walk(stmt) {
			break
		}
	}
	return programs
}

// GateWarning says that a task's gate would not find a program.
func GateWarning(program, taskID string) string {
	return fmt.Sprintf("Warning: the gate runs %q, which was not found. If that is a slip, mend it with `recoup task set %s --gate COMMAND`.", program, taskID)
}
