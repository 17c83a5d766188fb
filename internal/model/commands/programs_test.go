package commands_test

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestLeadingPrograms(t *testing.T) {
	for line, want := range map[string]string{
		"og test":                       "og",
		"go vet && og test | tail":      "go og tail",
		"./check":                       "./check",
		"make && ./built":               "make",
		". .venv/bin/activate; pytest":  "",
		"cd web && vitest":              "",
		"PATH=bin tool":                 "",
		"A=1":                           "",
		"ruff check || flake8":          "",
		"~/bin/check":                   "",
		"if true; then og; fi; og test": "",
		"'":                             "",
	} {
		if got := strings.Join(commands.LeadingPrograms(&commonv1.Command{Line: line}), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
