//go:build unix

package host

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/sealed"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func TestRootsBoundThePlacesThatARequestNames(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir root rootless; ln -s root alias; ln -s ../rootless root/out; ln -s nowhere root/dangling")
	testenv.Sh(t, dir, "ln -s nowhere dangling")
	roots := testenv.Must(NewRoots(dir + "/alias"))(t)
	for place, allowed := range map[string]bool{
		dir + "/root":                   true,
		dir + "/alias/new/repo":         true,
		dir + "/root/dangling":          true,
		"file://" + dir + "/root/repo":  true,
		"https://example.test/repo.git": true,
		"git@example.test:repo.git":     true,
		dir + "/rootless":               false,
		dir + "/root/../rootless":       false,
		dir + "/root/out":               false,
		dir + "/root/out/new":           false,
		dir + "/root/out/../new":        false,
		"FILE://" + dir + "/rootless":   false,
		dir + "/root/out/../dangling":   false,
		"root":                          false,
	} {
		req := &pb.MaterializeRequest{Sources: []*pb.Source{{Folder: dir + "/root"}, {Repository: place}}}
		err := roots.Inspect(pb.MaterializerService_Materialize_FullMethodName, req)
		if allowed && err != nil || !allowed && !apierr.Is(err, apierr.Forbidden) {
			t.Errorf("%s gave %v", place, err)
		}
	}
}

func variables(entries ...string) *commonv1.Environment {
	env := new(commonv1.Environment)
	for _, entry := range entries {
		env.Variables = append(env.Variables, []byte(entry))
	}
	return env
}

func TestWhoseVariablesWorkGets(t *testing.T) {
	t.Setenv("HOSTS_OWN", "host")
	const secret = environ.URLSecretPrefix + "1"
	envs := testenv.Must(newEnvironments("", nil, slog.Default()))(t)
	extending := variables("A=extends")
	extending.ExtendsHost = true
	for _, req := range []*hostv1.PutEnvironmentRequest{
		{EnvironmentId: "first", Environment: variables("A=first", "RECOUP_TOKEN=t", "GIT_DIR=elsewhere", secret+"=url")},
		{EnvironmentId: "first", Environment: variables("A=late"), KeepExisting: true},
		{EnvironmentId: "sibling", Environment: variables("A=sibling"), Sibling: "first"},
		{EnvironmentId: "extends", Environment: extending},
	} {
		if _, err := envs.put(req); err != nil {
			t.Fatal(err)
		}
	}
	for id, want := range map[string]string{
		"first":                         "first url",
		"sibling":                       "sibling url",
		"extends":                       "extends host",
		"":                              "host",
		environ.OptionalPrefix + "lost": "host",
	} {
		env := testenv.Must(envs.Find(id))(t)
		var values []string
		for _, name := range []string{"A", secret, "HOSTS_OWN", "RECOUP_TOKEN", "GIT_DIR"} {
			if value := env.Get(name); value != "" {
				values = append(values, value)
			}
		}
		if got := strings.Join(values, " "); got != want {
			t.Errorf("%q has the values %q, want %q", id, got, want)
		}
	}
	if _, err := envs.Find("lost"); !apierr.Is(err, apierr.EnvironmentMissing) {
		t.Errorf("lost variables gave %v", err)
	}
	for _, entry := range []string{"NO_VALUE", "A=\x00"} {
		_, err := envs.put(&hostv1.PutEnvironmentRequest{EnvironmentId: "bad", Environment: variables(entry)})
		if !apierr.Is(err, apierr.InvalidArgument) {
			t.Errorf("%q gave %v", entry, err)
		}
	}
}

func TestVariablesOutliveTheProcessAndNotTheKey(t *testing.T) {
	dir, keys := t.TempDir(), t.TempDir()
	restart := func() *Environments {
		store := sealed.New(dir, func() (string, error) { return keys, nil })
		return testenv.Must(newEnvironments("", store, slog.Default()))(t)
	}
	first, second, fleeting := variables("A_TOKEN=first-secret"), variables("VENV=\xff", "OLDPWD=/"), variables("A=1")
	second.Umask, fleeting.MemoryOnly = new(uint32(0o027)), true
	envs := restart()
	for _, req := range []*hostv1.PutEnvironmentRequest{
		{EnvironmentId: "task", Environment: first},
		{EnvironmentId: "task", Environment: second},
		{EnvironmentId: "job", Environment: variables("B_TOKEN=second-secret"), Sibling: "task"},
		{EnvironmentId: "fleeting", Environment: fleeting},
	} {
		testenv.Must(envs.put(req))(t)
	}

	env := testenv.Must(restart().Find("task"))(t)
	if got := env.Exported(); !slices.Equal(got, environ.Env{"VENV=\xff", "OLDPWD=/"}) || env.Umask() != 0o027 {
		t.Errorf("a child gets %q, and the mask %v", got, env.Umask())
	}
	if got := redact.New(env).String("first-secret second-secret"); strings.Contains(got, "secret") {
		t.Errorf("former secrets are shown as %q", got)
	}
	if _, err := restart().Find("fleeting"); !apierr.Is(err, apierr.EnvironmentMissing) {
		t.Errorf("variables that were for memory only gave %v", err)
	}

	keys = t.TempDir()
	envs = restart()
	missing := testenv.Must(envs.put(&hostv1.PutEnvironmentRequest{EnvironmentId: "task", Environment: first, ValidateOnly: true}))(t)
	if _, err := envs.Find("task"); !slices.Equal(missing, []string{"VENV"}) || !apierr.Is(err, apierr.EnvironmentMissing) {
		t.Errorf("with the key gone, %q are missing, and the rest gave %v", missing, err)
	}
}

func TestSecretsBecomeVariablesAndGitCredentials(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, `mkdir FOLDER; echo x >not-a-name; printf '\357\273\277key\r\n' >API_KEY
		printf '# comment\nhttps://me:p%%40ss%%20word@git.test\n' >git-credentials`)
	env := testenv.Must(withSecrets(testenv.Env().With("GIT_ASKPASS=false"), dir))(t)
	if env.Get("API_KEY") != "key" || env.Get("not-a-name") != "" {
		t.Errorf("API_KEY is %q and not-a-name %q", env.Get("API_KEY"), env.Get("not-a-name"))
	}
	for host, want := range map[string]bool{"git.test": true, "other.test": false} {
		var answer strings.Builder
		question := strings.NewReader("url=https://" + host + "/repo\n")
		err := git.New(proc.Standalone(), env, dir).Pipe(t.Context(), question, &answer, "credential", "fill")
		if strings.Contains(answer.String(), "username=me\npassword=p@ss word\n") != want {
			t.Errorf("for %s, git answers %q, %v", host, answer.String(), err)
		}
	}

	testenv.Sh(t, dir, "echo 'me:hunter2@git.test' >git-credentials")
	if _, err := withSecrets(nil, dir); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a malformed line gave %v", err)
	}
}
