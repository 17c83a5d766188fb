package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

const fillTheDisk = "sh cat /dev/zero >filler; true"

func newUserOnASmallDisk(t *testing.T) (u *user, disk string) {
	disk = smallDisk(t, "16m")
	u = newUser(t, "")
	u.env = u.env.With("RECOUP_HOME="+filepath.Join(disk, "state"), "RECOUP_AGENT=cmd:testagent")
	return u, disk
}

func TestAFullDiskIsAnnouncedAndARemovalFreesIt(t *testing.T) {
	t.Parallel()
	u, disk := newUserOnASmallDisk(t)
	other := u.recoup(0, "run", "write mine precious", "--json").task()

	// The second round needs the reserve to have been set aside again.
	for _, prompt := range []string{fillTheDisk, "sh while :; do cat /dev/zero >>filler; sleep 0.01; done 2>/dev/null"} {
		run := u.command("recoup", "run", prompt, "--gate", "true").start()
		run.prints("The disk is full under " + disk)
		u.recoup(0, "task", "list").printed("The disk is full")
		u.recoup(0, "daemon", "status").printed("The disk is full")

		stuck := u.tasksIn("running,checking")[0]
		u.recoup(0, "task", "rm", stuck.GetId(), "--force").printed("the task is stopped first")
		testenv.Eventually(t, "the reserve is back", func() bool {
			info, err := os.Stat(filepath.Join(disk, "state", "reserve", "removal"))
			return err == nil && info.Size() > 0
		})
	}
	wantFile(t, "precious\n", other.GetWorkspacePath(), "mine")
	if said := u.recoup(0, "task", "prompt", other.GetId(), "say hi").stderr.String(); strings.Contains(said, "disk") {
		t.Errorf("with room again, it says %s", said)
	}
}

func TestTheDaemonStartsOnAFullDiskToRemoveATask(t *testing.T) {
	t.Parallel()
	u, disk := newUserOnASmallDisk(t)
	task := u.recoup(0, "run", "sh head -c 6M /dev/zero >large", "--json").task()
	// The second time, the space that was set aside for a start has been taken too.
	for range 2 {
		u.recoup(0, "daemon", "stop")
		u.sh("cat /dev/zero >>" + disk + "/filler || true")
		u.recoup(0, "task", "show", task.GetId()).printed("The disk is full")
	}
	u.recoup(0, "task", "rm", task.GetId(), "--force")
	u.recoup(0, "run", "say hi")
}

func TestAServersFullDiskIsAnnounced(t *testing.T) {
	t.Parallel()
	u, disk := newUserOnASmallDisk(t)
	u.env = u.env.With("RECOUP_TOKEN=write-token")
	s := u.command("recoup", "serve", "--listen", "127.0.0.1:0").start().serving()
	defer s.stop()
	u.sh("cat /dev/zero >" + disk + "/filler || true")
	u.recoup(0, "task", "list", "--server", s.address).printed("The disk is full on the server " + s.address)
}
