package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/model/apierr"
)

// LastingError is a failure to connect that trying again will not cure. Whatever the
// cause, its category is host_unreachable: by that, callers know not to wait for the host.
type LastingError struct{ error }

func (e LastingError) Unwrap() error { return e.error }

// Dialer connects to one host.
type Dialer struct {
	address Address
	procs   *proc.Supervisor
}

// NewDialer returns a dialer that has not connected.
func NewDialer(address Address) *Dialer {
	return &Dialer{address: address, procs: proc.Standalone()}
}

// Dial starts the host's services if need be, and returns a connection to them.
// env is what ssh or docker is run with.
func (d *Dialer) Dial(ctx context.Context, env environ.Env) (net.Conn, error) {
	env = env.With("SSH_ASKPASS_REQUIRE=never")
	p, err := d.address.program()
	if err != nil {
		return nil, d.lasting(nil, "cannot be given its program: %v", err)
	}
	if err := d.ensureContainer(ctx, env); err != nil {
		return nil, err
	}
	for sent := false; ; sent = true {
		conn, said, err := d.converse(ctx, env, connectScript(p.hash), nil)
		if err != nil || said == Ready {
			return conn, err
		}
		conn.Close()
		platform, isAbsent := strings.CutPrefix(said, absent+" ")
		platform = strings.NewReplacer("x64", "amd64", "ia32", "386", "win32", "windows").Replace(platform)
		switch own := runtime.GOOS + "/" + runtime.GOARCH; {
		case !isAbsent:
			return nil, d.lasting(nil, "has no Node.js, also not in its login shell; install it there")
		case platform != own && d.address.binary == "":
			return nil, d.lasting(nil, "is %s and this recoup is for %s; %s", platform, own, d.binaryAdvice())
		case sent:
			return nil, d.lasting(nil, "may not run programs from its home; set RECOUP_HOST_HOME there to a folder where it may")
		}
		if err := d.upload(ctx, env, p); err != nil {
			return nil, err
		}
	}
}

func (d *Dialer) binaryAdvice() string {
	if d.address.binary != "" {
		return "build its `binary`, " + d.address.binary + ", for its platform and with CGO_ENABLED=0"
	}
	// A task keeps the address that it began with, so a retry would not see the setting.
	return "build one for it with CGO_ENABLED=0, name that as the host's `binary` in the settings file, and run a new task"
}

func (d *Dialer) upload(ctx context.Context, env environ.Env, p program) error {
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, _, err := d.converse(ctx, env, uploadScript(p.hash), file)
	if err != nil {
		return err
	}
	return conn.Close()
}

// converse runs a script until it says something for Recoup. With no input, the
// script reads what is written to the connection.
func (d *Dialer) converse(ctx context.Context, env environ.Env, script string, input *os.File) (net.Conn, string, error) {
	stdinR, stdinW, inErr := os.Pipe()
	stdoutR, stdoutW, err := os.Pipe()
	if err = errors.Join(inErr, err); err != nil {
		return nil, "", err
	}
	// The process outlives the dial. A shared ssh connection that it starts outlives it in turn.
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, kill)()
	stderr := clip.NewBuffer(0, 8<<10)
	process, err := d.procs.Start(life, proc.Spec{Argv: d.address.shell(script), Env: env, Stdin: cmp.Or(input, stdinR), Stdout: stdoutW, Stderr: stderr, KeepHelpers: true})
	stdinR.Close()
	stdoutW.Close()
	out := bufio.NewReaderSize(stdoutR, 64<<10)
	conn := &stdio{Reader: out, in: stdinW, out: stdoutR, kill: kill}
	if err != nil {
		conn.Close()
		return nil, "", d.notRun(err)
	}
	chatter := clip.NewBuffer(0, 2<<10)
	for {
		line, err := out.ReadSlice('\n')
		if said, ok := bytes.CutPrefix(line, []byte(Marker)); ok {
			return conn, string(bytes.TrimSpace(said)), nil
		}
		if _, _ = chatter.Write(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	defer conn.Close()
	state, _ := process.Wait()
	return nil, "", d.explain(state.ExitCode(), append(chatter.Bytes(), stderr.Bytes()...))
}

func (d *Dialer) notRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return d.lasting(nil, "needs %s, which is not on PATH; install it", d.address.scheme)
	}
	return err
}

// ssh exits with 255 whatever went wrong, and docker with 1, so their words must do.
var (
	distrusted  = regexp.MustCompile(`Host key verification failed|Permission denied \(`)
	noContainer = regexp.MustCompile(`[Nn]o such container`)
	unrunnable  = regexp.MustCompile(`/bin/[0-9a-f]{24}\b`)
)

func (d *Dialer) explain(exitCode int, output []byte) error {
	switch {
	case distrusted.Match(output):
		return d.lasting(output, "is not trusted by ssh, or refuses your key; make `ssh %s true` work with no prompt", d.address.target)
	case noContainer.Match(output):
		return d.lasting(output, "does not exist; check the name with `docker ps`")
	case exitCode != 255 && unrunnable.Match(output):
		return d.lasting(output, "cannot run this recoup; %s", d.binaryAdvice())
	}
	return apierr.Fault(apierr.HostUnreachable, output, "cannot reach %s; check that it is running", d.address)
}

func (d *Dialer) lasting(output []byte, format string, args ...any) error {
	return LastingError{apierr.Fault(apierr.HostUnreachable, output, "%s %s", d.address, fmt.Sprintf(format, args...))}
}
