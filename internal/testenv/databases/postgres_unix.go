//go:build unix

package databases

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // The driver.

	"github.com/recoup/recoup/internal/testenv"
)

// startPostgres returns an empty database on a server of the test's own.
func startPostgres(t testing.TB) *sql.DB {
	t.Helper()
	// Debian keeps the server's programs off PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		found = []string{testenv.Need(t, "initdb")}
	}
	bin := filepath.Dir(found[len(found)-1])

	// Not t.TempDir, which only this user may enter and which is long for a socket.
	dir, err := os.MkdirTemp("/tmp", "recoup-pg-") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append(args, "-D", filepath.Join(dir, "data"))...)
		cmd.Dir = dir
		if os.Getuid() == 0 { // It refuses to run as root.
			const nobody = 65534
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			if err := os.Chown(dir, nobody, nobody); err != nil {
				t.Fatal(err)
			}
		}
		return cmd
	}
	if out, err := command("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	server := command("postgres", "-F", "-k", dir, "-h", "")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	})

	db, err := sql.Open("pgx", "user=test dbname=postgres port=5432 host="+dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	testenv.Eventually(t, "PostgreSQL answers", func() bool { return db.PingContext(t.Context()) == nil })
	return db
}
