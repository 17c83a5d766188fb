//go:build linux && cluster

package cluster

import (
	"fmt"
	"time"

	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// hostRepository is on a host's volume. A task can land there, as it cannot on a URL.
const hostRepository = "/data/app"

// startWaiting returns a task that waits for a usage limit, which lasts longer than the test.
func (m *machine) startWaiting(host string) *launchv1.Task {
	m.t.Helper()
	m.sh(onHost, host, fmt.Sprintf(`echo %d >/data/account; git init -q -b main %s; cd %[2]s; git commit -q --allow-empty -m first`,
		time.Now().Add(time.Hour).Unix(), hostRepository))
	task := m.task("run", "write mine 1", "--agent", "cmd:testagent -account /data/account",
		"--host", "pool:"+host, "--repo", hostRepository, "--gate", "test -e mine", "--keep-going", "--land", "--detach")
	m.until(`. secrets/env; bin/recoup task show "$1" | grep "waits until"`, task.GetId())
	return m.task("task", "show", task.GetId())
}

// wakeAndLand wants the wait as it was before pods were replaced. With the limit
// lifted and told to try now, the task lands on a main that has moved.
func (m *machine) wakeAndLand(before *launchv1.Task, host string) {
	m.t.Helper()
	id := before.GetId()
	now := m.task("task", "show", id)
	if now.GetState() != launchv1.TaskState_TASK_STATE_WAITING || !now.GetWakeAt().AsTime().Equal(before.GetWakeAt().AsTime()) {
		m.t.Errorf("the task waited until %v, and is now %v", before.GetWakeAt().AsTime(), now)
	}
	m.sh(onHost, host, ": >/data/account; cd "+hostRepository+"; echo 2 >theirs; git add theirs; git commit -qm theirs")
	m.timed("waking and landing", func() { m.recoup("task", "recover", id, "retry") })

	got := m.sh(onHost, host, "cd "+hostRepository+"; git log -1 --format=%s main^; cat mine theirs /data/account.refused; git status --porcelain")
	if landed := m.task("task", "show", id); !landed.GetLanded() || got != "theirs\n1\n2\nlimit" {
		m.t.Errorf("the host has %q, and the task is %v", got, landed)
	}
}
