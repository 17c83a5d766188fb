package view

import "testing"

func TestPathsAreRelativeOnlyWhereThatMeansTheSame(t *testing.T) {
	for text, want := range map[string]string{
		"cd /w/app && cat /w/app/src/a":       "cd . && cat src/a",
		`cat "/w/app/.env" /w/app/`:           `cat ".env" ./`,
		"ls a-cd-b /w/app/c":                  "ls a-cd-b c",
		"rm /w/app/-rf":                       "rm ./-rf",
		"ls /w/app2 /x/w/app/a":               "ls /w/app2 /x/w/app/a",
		"cd /w/app/src && rm /w/app/a":        "cd src && rm /w/app/a",
		"cat /w/app/a; cd /tmp; rm /w/app/b":  "cat a; cd /tmp; rm /w/app/b",
		"cd; rm -r /w/app/b":                  "cd; rm -r /w/app/b",
		"git -C /tmp add /w/app/b":            "git -C /tmp add /w/app/b",
		"scp a host:/w/app/b":                 "scp a host:/w/app/b",
		"/w/app/ls x; /w/app/bin/tool /w/app": "./ls x; ./bin/tool .",
	} {
		if got := Relative(text, "/w/app"); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestAQuestionShowsWhereItShortensACommand(t *testing.T) {
	for command, want := range map[string]string{
		`cd /w/app && grep "/w/app/sub" a`: `cd ‹worktree› && grep "‹worktree›/sub" a`,
		"ln -s /w/app/a /w/app2/l":         "ln -s ‹worktree›/a /w/app2/l",
		"rm ‹worktree› /w/app":             "rm ‹worktree› /w/app",
	} {
		if got := markWorktree(command, "/w/app"); got != want {
			t.Errorf("%s became %s, want %s", command, got, want)
		}
	}
}
