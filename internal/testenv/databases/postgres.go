package databases

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/recoup/recoup/internal/testenv"
)

// Postgres is a server of a test's own, on a Unix socket.
type Postgres struct {
	URL string

	t        testing.TB
	bin, dir string
	running  *exec.Cmd
}

// StartPostgres returns a running server with an empty database.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	// Debian keeps the server's programs off PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		found = []string{testenv.Need(t, "initdb")}
	}
	// Not t.TempDir, which only this user may enter and which is long for a socket.
	dir := testenv.Must(os.MkdirTemp("/tmp", "recoup-pg-"))(t) //nolint:usetesting // See above.
	t.Cleanup(func() { os.RemoveAll(dir) })
	p := &Postgres{URL: "postgres://test@/postgres?host=" + dir, t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir}
	if out, err := p.command("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	t.Cleanup(p.Stop)
	p.Start()
	return p
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), append(args, "-D", filepath.Join(p.dir, "data"))...)
	cmd.Dir = p.dir
	dropRoot(p.t, cmd)
	return cmd
}

// Start brings the server up, and waits until it answers.
func (p *Postgres) Start() {
	p.t.Helper()
	server := p.command("postgres", "-k", p.dir, "-h", "")
	if err := server.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.running = server
	testenv.Eventually(p.t, "PostgreSQL answers", func() bool {
		conn, err := pgx.Connect(p.t.Context(), p.URL)
		return err == nil && conn.Close(p.t.Context()) == nil
	})
}

// Stop cuts every client off.
func (p *Postgres) Stop() {
	if p.running != nil {
		_ = p.running.Process.Signal(os.Interrupt)
		_ = p.running.Wait()
		p.running = nil
	}
}
