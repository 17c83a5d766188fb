package e2e

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// Everything that can print them does: git, a set-up command, the agent, its tool calls, the gate and the model.
func TestPlantedSecretsAreKeptNowhere(t *testing.T) {
	t.Parallel()
	const variable, password, token = "planted-in-a-variable", "planted-in-a-url", "planted-as-recoups-token"
	u := newModelUser(t, "echo 41 >answer")
	spans, model := collect(t, u), newChatAPI(t, chatReply{500, "bad key " + modelKey}, says(`{"summary": "`+variable+`", "edits": [{"path": "answer", "old": "41", "new": "42"}]}`))
	u.env = u.env.With("DEPLOY_TOKEN="+variable, "RECOUP_TOKEN="+token, "RECOUP_LOG_LEVEL=debug")
	url := strings.Replace(u.serveGit(password), "//", "//me:"+password+"@", 1)
	const leak = `echo $DEPLOY_TOKEN; env; env >&2`
	commands := []*process{
		u.recoup(0, "run", "spell $DEPLOY_TOKEN\nrun "+leak, "--agent", "cmd:testagent", "--permissions", "all", "--repo", url, "--setup", leak,
			"--gate", leak+"; grep 42 answer", "--llm", "deepseek", "--llm-url", model.url, "--yes", "--json"),
		u.recoup(1, "run", "hi", "--agent", "cmd:"+leak+" >&2; exit 1", "--json"),
		u.recoup(1, "run", "hi", "--agent", "cmd:testagent", "--repo", url+"-gone", "--json"),
		u.recoup(0, "daemon", "stop"),
	}
	model.wantRequest(t, 0, "DEPLOY_TOKEN=[redacted]")
	commands[0].printed("DEPLOY_TOKEN=[redacted]")

	places := map[string][]byte{"the model's requests": []byte(strings.Join(model.requests, "")), "the spans": spans.raw}
	for _, p := range commands {
		places["the output of "+p.Args[1]+" "+p.Args[2]] = []byte(p.stdout.String() + p.stderr.String())
	}
	testenv.Must(0, filepath.WalkDir(u.env.Get("RECOUP_HOME"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			places[path], err = os.ReadFile(path)
		}
		return err
	}))(t)
	if len(spans.raw) == 0 || !bytes.Contains(places[filepath.Join(u.env.Get("RECOUP_HOME"), "launch/state.db")], []byte("grep 42 answer")) {
		t.Error("the search does not reach the spans or the database")
	}
	for _, secret := range []string{variable, password, token, modelKey} {
		forms := []string{secret}
		// Output is stored in base64, where a text has three forms.
		for shift := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret[shift:shift+12])))
		}
		for place, content := range places {
			for _, form := range forms {
				if bytes.Contains(content, []byte(form)) {
					t.Errorf("%s holds %s, as %s", place, secret, form)
				}
			}
		}
	}
}
