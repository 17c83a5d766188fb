package e2e

import (
	"database/sql"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
)

var (
	keepState   = flag.String("keep-state", "", "write fixtures under testdata/released/`NAME`, for every later build to open")
	keepStateOf = flag.String("keep-state-of", "", "make the fixtures with the recoup at `PATH`, built with the tag failpoints, and not with this build")
)

var neededVariable = regexp.MustCompile(`^(HOME|PATH|AGENT_LOG|(RECOUP|XDG|GIT_(AUTHOR|COMMITTER|CONFIG))_\w+)=`)

// keepingUser returns a user whose recoup is the one to make a fixture with.
func keepingUser(t *testing.T) *user {
	u := releasedUser(t)
	program := *keepStateOf
	if program == "" {
		if out, err := buildWithFailpoints(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		program = filepath.Join(binDir, "failpoints", "recoup")
	}
	// State may hold the program's path, which must not be one of this machine's.
	testenv.Sh(t, ".", "mkdir "+u.home+"/bin; cp "+program+" "+u.home+"/bin/recoup")
	// It also holds the names of variables.
	u.env = slices.DeleteFunc(u.env, func(entry string) bool { return !neededVariable.MatchString(entry) })
	u.env = u.env.With("PATH="+u.home+"/bin:"+u.env.Get("PATH"), "RECOUP_AGENT=cmd:testagent")
	return u
}

func skipUnlessKeeping(t *testing.T) {
	if *keepState == "" {
		t.Skip("-keep-state NAME makes new fixtures")
	}
}

func TestKeepStateAtRest(t *testing.T) {
	skipUnlessKeeping(t)
	u := keepingUser(t)
	testenv.Sh(t, u.home, "git init -q --template= -b main project; cd project; echo 41 >answer; git add .; git commit -qm first")
	u.recoup(0, "run", "say remember the walnut", "--label", "is=done")
	u.recoup(1, "run", "say relaunched", "--repo", ".#typo", "--label", "is=failed")
	waiting := u.recoup(3, "run", "write mine uncommitted", "--gate", "grep 42 answer", "--with", "echo 42 >answer", "--label", "is=waiting", "--json").task()
	u.recoup(0, "task", "prompt", waiting.GetId(), "say the next turn", "--detach")
	u.recoup(0, "fix", "--with", "echo fixed >answer", "--yes", "--", "grep fixed answer")
	u.recoup(0, "run", "say hi", "--spare", "--label", "is=before-a-spare")
	u.awaitSpare()
	u.killDaemon()
	u.awaitNoDaemon()

	u.keepSQLite()
	u.pack(*keepState)
}

func TestKeepStateOfCrashes(t *testing.T) {
	skipUnlessKeeping(t)
	for name, work := range releasedCrashes {
		t.Run(name, func(t *testing.T) {
			u := keepingUser(t)
			u.crashAmid(work)
			u.keepSQLite()
			u.pack(*keepState + "/" + name)
		})
	}
	t.Run("under-way"+postgresSuffix, func(t *testing.T) {
		u := keepingUser(t)
		url := databases.StartPostgres(t).URL
		u.crashAmid(releasedCrashes["under-way"], "--db", url)
		u.keepPostgres(url)
		u.pack(*keepState + "/under-way" + postgresSuffix)
	})
}

// crashAmid begins each piece of work on one server, and returns when the last has killed that.
func (u *user) crashAmid(work []cutWork, serverFlags ...string) {
	// What the server leaves running would write into the next fixture.
	u.t.Cleanup(func() {
		for _, path := range testenv.Must(filepath.Glob(u.home + "/hold-*"))(u.t) {
			os.Remove(path)
		}
		s := &site{user: u}
		s.nothing("a process", s.children)
	})
	// With a server named, no command starts a daemon that would take the work up.
	address := "unix:" + u.home + "/socket"
	u.env = u.env.With("RECOUP_FAILPOINTS="+u.home, "RECOUP_SERVER="+address)
	server := u.in(".").command("recoup", append([]string{"serve", "--listen", address}, serverFlags...)...).start().serving()
	for _, w := range work {
		w.begin(u.newProject(w.name))
	}
	testenv.Eventually(u.t, "the failpoint is reached", func() bool { return !exists(u.home + "/armed") })
	server.exits(-1)
}

// never replaces the times at which a run and its freeze expire, long before the fixture is last opened.
const never = "2200-01-01T00:00:00Z"

func postponeConfirmations(t testing.TB, db *sql.DB, table string) {
	rows := testenv.Must(db.QueryContext(t.Context(), "SELECT id, record FROM "+table))(t)
	defer rows.Close()
	records := map[string]string{}
	for rows.Next() {
		var id, record string
		testenv.Must(0, rows.Scan(&id, &record))(t)
		records[id] = record
	}
	testenv.Must(0, rows.Err())(t)
	confirmBy := regexp.MustCompile(`"confirm_by": *"[^"]*"`)
	for id, record := range records {
		record = confirmBy.ReplaceAllString(record, `"confirm_by":"`+never+`"`)
		testenv.Must(db.ExecContext(t.Context(), "UPDATE "+table+" SET record = $1 WHERE id = $2", record, id))(t)
	}
}

func (u *user) keepSQLite() {
	for _, service := range []string{"launch", "recovery"} {
		db := testenv.Must(sql.Open("sqlite", filepath.Join(u.home, "state", service, "state.db")))(u.t)
		if service == "recovery" {
			postponeConfirmations(u.t, db, "runs")
		}
		// This and the close leave one small file, with no write-ahead log.
		testenv.Must(db.ExecContext(u.t.Context(), "VACUUM"))(u.t)
		testenv.Must(0, db.Close())(u.t)
	}
}

func (u *user) keepPostgres(url string) {
	db := testenv.Must(sql.Open("pgx", url))(u.t)
	defer db.Close()
	postponeConfirmations(u.t, db, "recoup_recovery.runs")

	pgDump := testenv.Need(u.t, "pg_dump")
	dump := u.in(".").command(pgDump, "--inserts", "--no-owner", url).start().exits(0).stdout.String()
	// Without psql's own commands, any client can run it.
	dump = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAllString(dump, "")
	// A replica is named after its machine.
	machine := regexp.QuoteMeta(testenv.Must(os.Hostname())(u.t))
	dump = regexp.MustCompile(`'`+machine+`-([0-9a-f]+)'`).ReplaceAllString(dump, "'replica-$1'")
	testenv.Must(0, os.WriteFile(filepath.Join(u.home, postgresDump), []byte(dump), 0o600))(u.t)
}

// pack writes the user's home as a fixture, without what only its making needed.
func (u *user) pack(name string) {
	archive := testenv.Must(filepath.Abs("testdata/released/" + name + ".tar.gz"))(u.t)
	if exists(archive) {
		u.t.Fatalf("%s exists, and a fixture is never replaced", archive)
	}
	testenv.Must(0, os.MkdirAll(filepath.Dir(archive), 0o755))(u.t)
	testenv.Sh(u.t, u.home, `leases=state/executor/leases.json
		test ! -e $leases || sed -i 's/"expires":"[^"]*"/"expires":"`+never+`"/g' $leases
		tar -czf `+archive+` --owner=0 --group=0 --numeric-owner --exclude daemon.log $(ls | grep -Evx 'bin|socket.*|passed|hold-.*')`)
}
