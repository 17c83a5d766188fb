package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	// postgresSuffix ends the name of a fixture that has postgresDump in place of SQLite's files.
	postgresSuffix = "-postgres"
	postgresDump   = "postgres.sql"
)

func TestWorkThatAReleaseLeftHalfDoneGoesOn(t *testing.T) {
	t.Parallel()
	archives := testenv.Must(filepath.Glob("testdata/released/*/*.tar.gz"))(t)
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
		t.Run(filepath.Base(filepath.Dir(archive))+"/"+name, func(t *testing.T) {
			name, onPostgres := strings.CutSuffix(name, postgresSuffix)
			work := releasedCrashes[name]
			if work == nil {
				t.Fatal("releasedCrashes does not say how this fixture ends")
			}
			u := releasedUser(t)
			u.unpack(archive)
			if onPostgres {
				u.env = u.env.With("RECOUP_DB=" + restorePostgres(t, filepath.Join(u.home, postgresDump)))
			}
			finishCutWork(u, work)
		})
	}
}

// restorePostgres returns the URL of a new database that holds a dump.
func restorePostgres(t *testing.T, dump string) string {
	url := databases.StartPostgres(t).URL
	conn := testenv.Must(pgx.Connect(t.Context(), url))(t)
	defer conn.Close(t.Context())
	testenv.Must(conn.Exec(t.Context(), string(testenv.Must(os.ReadFile(dump))(t))))(t)
	return url
}

func finishCutWork(u *user, work []cutWork) {
	s := newSite(u.in(work[0].name), oneProcess)
	for _, repo := range testenv.Must(filepath.Glob(u.home + "/*/.git"))(u.t) {
		s.guard(filepath.Dir(repo))
	}
	tasks := map[string]*launchv1.Task{}
	for _, task := range s.tasks() {
		tasks[task.GetSpec().GetLabels()["is"]] = task
	}
	for _, w := range work {
		u.t.Log("finishing", w.name)
		w.finish(s.in(w.name), tasks[w.name])
	}

	s.check()
	for _, marker := range s.inState("tasks/*/.recoup-task.json") {
		if text := testenv.Must(os.ReadFile(marker))(u.t); bytes.Contains(text, []byte(`"stage"`)) {
			u.t.Errorf("a stage is left in %s: %s", marker, text)
		}
	}
}
