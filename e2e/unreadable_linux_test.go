package e2e

import (
	"os"
	"testing"
)

func TestWhatMayNotBeReadIsNamedAndPassedOver(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo 41 >answer; echo 1 >tracked")
	u.sh(`echo 2 >tracked; echo 1 >server.log; mkdir closed listed; echo 1 >closed/a; echo 1 >listed/a
		chmod 0 tracked server.log closed; chmod 400 listed`)
	defer u.sh("chmod 700 closed listed") // Else the directory could not be removed.

	fix := []string{"recoup", "fix", "--yes", "--with", "echo 42 >answer", "--", "grep -q 42 answer"}
	if os.Geteuid() == 0 {
		// Without these capabilities, root is bound by a file's mode like anyone else.
		fix = append([]string{"setpriv", "--bounding-set", "-dac_override,-dac_read_search"}, fix...)
	}
	u.command(fix[0], fix[1:]...).start().exits(0).printed(
		`The snapshot passes over what may not be read: "listed/a", "server.log", "tracked".`,
		`The scratch copy lacks what may not be read: "closed", "listed/a", "server.log", "tracked".`,
	)
	wantFile(t, "42\n", u.repo, "answer")
	if left := u.sh("stat -c '%n %a' tracked server.log"); left != "tracked 0\nserver.log 0" {
		t.Errorf("the files are now %q", left)
	}
}
