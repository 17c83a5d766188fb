// Package transport reaches a host through the user's own ssh or docker, and
// carries gRPC over that command's stdio, so that no port opens.
package transport

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
)

type scheme string

const (
	ssh    scheme = "ssh"
	docker scheme = "docker"
)

// Address is a host that is reached by a command.
type Address struct {
	scheme scheme
	// target is [user@]host, or a container.
	target, port string
	// image is set for a container that Recoup makes, with runArgs.
	image   string
	runArgs []string
	// binary is a recoup for the host's platform, if this one is not.
	binary string
}

// None may begin with a dash, which the command would read as an option.
var (
	sshTarget = regexp.MustCompile(`^(\w[\w.$-]*@)?[\w:][\w.:%-]*$`)
	container = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	imageName = regexp.MustCompile(`^[A-Za-z0-9][\w./:@-]*$`)
)

// IsAddress reports whether a host's name is meant as an address.
func IsAddress(name string) bool { return strings.Contains(name, "://") }

// Parse reads ssh://[USER@]HOST[:PORT], docker://CONTAINER or docker://?image=IMAGE.
// The query may also give binary, and for an image, arg. For an image, instance
// tells one task's container from another's.
func Parse(address, instance string) (Address, error) {
	u, err := url.Parse(address)
	if err != nil {
		u = new(url.URL) // It is refused below, unquoted, since it may hold a password.
	}
	query := u.Query()
	a := Address{scheme: scheme(u.Scheme), target: u.Hostname(), port: u.Port(), image: query.Get("image"), runArgs: query["arg"], binary: query.Get("binary")}
	if u.User != nil {
		a.target = u.User.String() + "@" + a.target
	}
	switch plain := strings.Trim(u.Path, "/") == ""; {
	case a.scheme == ssh && plain && a.image == "" && sshTarget.MatchString(a.target):
	case a.scheme == docker && plain && a.image == "" && container.MatchString(u.Host) && u.User == nil:
	case a.scheme == docker && plain && a.target == "" && imageName.MatchString(a.image):
		a.target = "recoup-" + instance
	default:
		return a, apierr.Invalid("a host is ssh://[USER@]HOST[:PORT], docker://CONTAINER, or a name from the settings file")
	}
	return a, nil
}

// IsImage reports whether each task gets a container of its own.
func (a Address) IsImage() bool { return a.image != "" }

func (a Address) String() string { return string(a.scheme) + "://" + a.target }

// Describe returns a task's stored host as a person would name it, without its settings.
func Describe(stored string) string {
	address, instance, _ := strings.Cut(stored, "#")
	a, err := Parse(address, instance)
	switch {
	case err != nil:
		return address // It is a name that the server knows.
	case a.IsImage():
		return a.String() + ", of the image " + a.image
	case a.port != "":
		return a.String() + ":" + a.port
	}
	return a.String()
}

// shell returns the command that runs a script on the host.
func (a Address) shell(script string) []string {
	if a.scheme == docker {
		return []string{"docker", "exec", "--interactive", a.target, "sh", "-c", script}
	}
	// The user's settings may ask for a prompt, a terminal, a command or a port, none of which can be had here.
	argv := []string{
		"ssh", "-T", "-o", "BatchMode=yes", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes",
		"-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=10",
		// A shared connection is used but never begun: it would end with this one, and the user's own sessions with it.
		"-o", "ControlMaster=no",
	}
	if a.port != "" {
		argv = append(argv, "-p", a.port)
	}
	// The far side splits the arguments again.
	return append(argv, "--", a.target, "sh -c "+quote(script))
}

// quote is for any login shell, so it uses nothing but single quotes.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'" }
