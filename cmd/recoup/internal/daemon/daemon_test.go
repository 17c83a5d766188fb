package daemon

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

func TestTheDaemonStopsOnlyAfterAWholeIdleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var stoppedAfter time.Duration
		active := func() bool { return time.Since(began) <= time.Hour }
		stopWhenIdle(t.Context(), 15*time.Minute, active, func() { stoppedAfter = time.Since(began) })
		if want := time.Hour + 15*time.Minute; stoppedAfter != want {
			t.Errorf("it stopped after %v, want %v", stoppedAfter, want)
		}
	})
}

func TestASlotIsReusedOnlyOnceItIsFree(t *testing.T) {
	parent := testenv.Dir(t)
	claim := func() (dir string, free func() error) {
		dir, lock, err := claimSlot(parent)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { lock.Close() })
		return dir, lock.Close
	}
	first, free := claim()
	if second, _ := claim(); second == first {
		t.Errorf("%s was given out twice", first)
	}
	if err := free(); err != nil {
		t.Fatal(err)
	}
	if third, _ := claim(); third != first {
		t.Errorf("got %s, though %s is free", third, first)
	}
}

func TestWhyADaemonDidNotStartIsReadFromItsLog(t *testing.T) {
	d := Daemon{Home: testenv.Dir(t)}
	const log = "level=INFO msg=stopped\nrecoup: RECOUP_IDLE_TIMEOUT is wrong\nSee `recoup daemon run --help`.\n"
	if err := os.WriteFile(d.Log(), []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := string(d.lastLogLine()); got != "RECOUP_IDLE_TIMEOUT is wrong" {
		t.Errorf("got %q", got)
	}
}
