// Package daemon runs, finds and starts the one process that serves a user.
package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	"github.com/recoup/recoup/internal/server/buildinfo"
	"github.com/recoup/recoup/internal/server/diskspace"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/statedir"
	daemonv1 "github.com/recoup/recoup/pkg/api/daemon/v1"
)

const (
	socketName   = "recoup.sock"
	startTimeout = time.Minute
	pollEvery    = 10 * time.Millisecond
	maxLogBytes  = 16 << 20
)

// ErrNotRunning means that nothing answers on the socket.
var ErrNotRunning = errors.New("the daemon is not running")

// Daemon is the daemon of one state directory, whether it runs or not.
type Daemon struct {
	Home, Socket string
	// Command is the subcommand whose `run` is the daemon.
	Command string
}

// Find returns the user's daemon.
func Find() (Daemon, error) {
	home, err := statedir.Home()
	if err != nil {
		return Daemon{}, err
	}
	socket, err := SocketPath(home)
	return Daemon{Home: home, Socket: socket, Command: "daemon"}, err
}

// Log returns the path of the daemon's log.
func (d Daemon) Log() string { return filepath.Join(d.Home, "daemon.log") }

// lock waits for one of two locks: "daemon" is held for as long as one runs,
// and "start" by whoever is starting or replacing it.
func (d Daemon) lock(ctx context.Context, name string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(d.Home, name+".lock"))
	if _, err := lock.TryLockContext(ctx, pollEvery); err != nil {
		return nil, fmt.Errorf("another recoup process holds %s and does not answer; end it and try again: %w", lock.Path(), err)
	}
	return lock, nil
}

func (d Daemon) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", d.Socket)
}

func (d Daemon) listening(ctx context.Context) bool {
	conn, err := d.dial(ctx)
	return err == nil && conn.Close() == nil
}

// control calls a daemon that runs, and starts none.
func (d Daemon) control(ctx context.Context, call func(daemonv1.DaemonServiceClient) error) error {
	if !d.listening(ctx) {
		return ErrNotRunning
	}
	conn, err := rpc.DialLocal(d.dial)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = call(daemonv1.NewDaemonServiceClient(conn)); rpc.Transient(err) && !d.listening(ctx) {
		return ErrNotRunning
	}
	return err
}

// Status asks the daemon about itself.
func (d Daemon) Status(ctx context.Context) (status *daemonv1.GetStatusResponse, err error) {
	err = d.control(ctx, func(c daemonv1.DaemonServiceClient) (err error) {
		status, err = c.GetStatus(ctx, &daemonv1.GetStatusRequest{})
		return err
	})
	return status, err
}

// Stop stops the daemon, and waits until it has gone.
func (d Daemon) Stop(ctx context.Context, onlyIfIdle bool) error {
	starting, err := d.lock(ctx, "start")
	if err != nil {
		return err
	}
	defer starting.Close()
	return d.stop(ctx, onlyIfIdle)
}

// stop needs the start lock, or a client would start another before this one has gone.
func (d Daemon) stop(ctx context.Context, onlyIfIdle bool) error {
	err := d.control(ctx, func(c daemonv1.DaemonServiceClient) error {
		_, err := c.Stop(ctx, &daemonv1.StopRequest{OnlyIfIdle: onlyIfIdle})
		return err
	})
	if err != nil {
		return err
	}
	lock, err := d.lock(ctx, "daemon")
	if err != nil {
		return err
	}
	return lock.Close()
}

// Connect returns a client for the daemon. It starts one if none runs, and
// again whenever that has died. notef is told of anything unusual.
func (d Daemon) Connect(ctx context.Context, notef func(format string, args ...any)) (*grpc.ClientConn, error) {
	if status, err := d.Status(ctx); err != nil || status.GetBuild() != buildinfo.Build() {
		if err := d.ensure(ctx, notef); err != nil {
			return nil, err
		}
	}
	return rpc.DialLocal(func(ctx context.Context) (net.Conn, error) {
		if conn, err := d.dial(ctx); err == nil {
			return conn, nil
		}
		return d.Open(ctx)
	})
}

// Open returns a plain connection to the daemon, which it starts if need be.
func (d Daemon) Open(ctx context.Context) (net.Conn, error) {
	if err := d.ensure(ctx, func(string, ...any) {}); err != nil {
		return nil, err
	}
	return d.dial(ctx)
}

// ensure leaves a daemon running: this build's, unless another's has work in hand.
func (d Daemon) ensure(ctx context.Context, notef func(format string, args ...any)) error {
	starting, err := d.lock(ctx, "start")
	if err != nil {
		return err
	}
	defer starting.Close()

	status, err := d.Status(ctx)
	if err == nil {
		if status.GetBuild() == buildinfo.Build() {
			return nil
		}
		if !status.GetForeground() {
			err = d.stop(ctx, true)
		}
		if status.GetForeground() || apierr.Is(err, apierr.WrongState) {
			notef("The daemon is another build of recoup (%s) and is in use, so it stays. `recoup daemon stop` replaces it.", status.GetVersion())
			return nil
		}
	}
	if err != nil && !errors.Is(err, ErrNotRunning) {
		return fmt.Errorf("the process that listens on %s does not answer as a recoup daemon; end it and try again: %w", d.Socket, err)
	}
	return d.spawn(ctx)
}

func (d Daemon) spawn(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if info, err := os.Stat(d.Log()); err == nil && info.Size() > maxLogBytes {
		if err := os.Rename(d.Log(), d.Log()+".1"); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(d.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	withholdDescriptors()
	cmd := exec.Command(self, d.Command, "run")
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = d.Home, log, log, proc.Detached()
	// With the tag of a gate that ran this command, the daemon would be ended with that gate.
	env := environ.Own().Without(proc.TagVariable, callers.Variable, "RECOUP_TASK_ID")
	cmd.Env = env.Without(git.RepositoryVariables...).With("RECOUP_HOME=" + d.Home)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the daemon: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its log says more than its exit status.
		close(exited)
	}()

	return d.awaitStart(ctx, exited)
}

// awaitStart returns once the daemon listens, or has exited, or has taken too long.
func (d Daemon) awaitStart(ctx context.Context, exited <-chan struct{}) error {
	limited, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := retry.Pauses{First: pollEvery, Longest: pollEvery}.Do(limited, func() error {
		if d.listening(limited) {
			return nil
		}
		select {
		case <-exited:
			return retry.Stop(d.startFailure())
		default:
			return ErrNotRunning
		}
	})
	if errors.Is(err, ErrNotRunning) {
		return cmp.Or(ctx.Err(), fmt.Errorf("the daemon has not started in %v; see %s", startTimeout, d.Log()))
	}
	return err
}

// startFailure says why a daemon exited before it listened.
func (d Daemon) startFailure() error {
	// It could not have written its reason to the log.
	if diskspace.IsFull(d.Home) {
		return apierr.Fault(apierr.DiskFull, nil, "the daemon did not start, and the disk is full; free some space under %s", d.Home)
	}
	return fmt.Errorf("the daemon did not start: %s (its log is %s)", d.lastLogLine(), d.Log())
}

func (d Daemon) lastLogLine() []byte {
	text, _ := os.ReadFile(d.Log()) // Ignore the error: the caller names the log's path anyway.
	text = bytes.TrimSpace(clip.Tail(text, 2<<10))
	text = bytes.TrimSpace(bytes.TrimSuffix(text, []byte("See `recoup daemon run --help`.")))
	return bytes.TrimPrefix(text[bytes.LastIndexByte(text, '\n')+1:], []byte("recoup: "))
}
