package e2e

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/testenv"
)

var updateScreens = flag.Bool("update-screens", false, "rewrite testdata/screens with what the terminal shows now")

// screenRows is enough for nothing to scroll away.
const screenRows = 150

// screen is a command at a real pseudo-terminal, and what a terminal makes of its output.
type screen struct {
	*process
	user     *user
	keyboard *os.File
	// drained is closed once all the output has been taken in.
	drained chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
}

// atScreen starts recoup with all three streams at a terminal.
func (u *user) atScreen(columns int, args ...string) *screen {
	u.t.Helper()
	master, terminal, err := pty.Open()
	testenv.Must(0, err)(u.t)
	u.t.Cleanup(func() { master.Close() })
	defer terminal.Close()
	testenv.Must(0, pty.Setsize(master, &pty.Winsize{Cols: uint16(columns), Rows: screenRows}))(u.t)
	s := &screen{process: u.command("recoup", args...), user: u, keyboard: master, drained: make(chan struct{}), emulator: vt.NewEmulator(columns, screenRows)}
	s.Env = u.env.Without("CI", "COLORTERM").With("TERM=xterm-256color")
	s.Stdin, s.Stdout, s.Stderr, s.SysProcAttr = terminal, terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.start()
	go func() {
		defer close(s.drained)
		_, _ = io.Copy(io.MultiWriter(&s.stderr, s), master) // It ends with an error when the terminal closes.
	}()
	return s
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emulator.Write(p)
}

var trailingSpaces = regexp.MustCompile(`(?m) +$`)

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.TrimRight(trailingSpaces.ReplaceAllString(s.emulator.String(), ""), "\n") + "\n"
}

// shows waits until the screen matches an expression.
func (s *screen) shows(expression string) *screen {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Log(s.text())
		}
	}()
	testenv.Eventually(s.t, "the screen shows "+expression, func() bool { return regexp.MustCompile(expression).MatchString(s.text()) })
	return s
}

func (s *screen) types(keys string) *screen {
	testenv.Must(io.WriteString(s.keyboard, keys))(s.t)
	return s
}

func (s *screen) ends(status int) *screen {
	s.t.Helper()
	s.exits(status)
	<-s.drained
	return s
}

// chance is what differs from run to run. An id is masked by as many characters, so that lines break alike.
var chance = []struct {
	expression *regexp.Regexp
	mask       string
}{
	{regexp.MustCompile(`\b[0-9a-f]{16}\b`), "0000000000000000"},
	{regexp.MustCompile(`\b[0-9a-f]{8}\b`), "00000000"},
	{regexp.MustCompile(`\([\d.]+m?s\)`), "(TIME)"},
	{regexp.MustCompile(`  (\d[sm] |\d\d[sm])  `), "  AGE  "},
	{regexp.MustCompile(`\d{5} to \d{5}`), "PORTS"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`), "DATE"},
	{regexp.MustCompile(`(?m)^Lines and bases are as of .*\n(.*checks.*\n|now.\n)?`), ""},
}

// matches compares the screen with testdata/screens/NAME.txt.
func (s *screen) matches(name string) {
	s.t.Helper()
	got := s.text()
	for _, c := range chance {
		got = c.expression.ReplaceAllString(got, c.mask)
	}
	path := filepath.Join("testdata", "screens", fmt.Sprintf("%s-%d.txt", name, s.emulator.Width()))
	if *updateScreens {
		testenv.Must(0, os.WriteFile(path, []byte(got), 0o644))(s.t)
	} else if want := string(testenv.Must(os.ReadFile(path))(s.t)); got != want {
		s.t.Errorf("%s has changed; run with -update-screens and read the diff. The screen is now:\n%s", path, got)
	}
}

// newScreenUser is newUser with a home whose path always has the same length, since lines break by it.
func newScreenUser(t *testing.T, script string) *user {
	home := "/tmp/" + ids.Short(ids.New())
	testenv.Must(0, os.Mkdir(home, 0o700))(t)
	t.Cleanup(func() { os.RemoveAll(home) })
	u := &user{t: t, env: userEnv(t, home).Without("NO_COLOR").With("RECOUP_AGENT=cmd:testagent", "PAGER="), home: home, repo: filepath.Join(home, "shop")}
	t.Cleanup(func() { tearDown(u.env, t.Error) })
	testenv.Sh(t, home, "git init -q -b main shop; cd shop; "+script+"\ngit add -A; git commit -qm first")
	u.recoup(0, "daemon", "start")
	return u
}
