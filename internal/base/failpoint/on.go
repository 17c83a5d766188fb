//go:build failpoints

package failpoint

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// In this directory, each moment is appended to the file "passed". If the file
// "armed" holds "N NAME", the process is killed when it passes NAME for the Nth time.
var dir = os.Getenv("RECOUP_FAILPOINTS")

var (
	mu sync.Mutex
	// varying is what differs from one run of a scenario to the next: directories and ids.
	varying = regexp.MustCompile(`(^| )/\S*/|[0-9a-f]{8,}`)
)

// At marks one moment.
func At(words ...string) {
	if dir == "" {
		return
	}
	name := strings.Join(strings.Fields(varying.ReplaceAllString(strings.Join(words, " "), "$1")), " ")
	mu.Lock()
	defer mu.Unlock()
	log, err := os.OpenFile(filepath.Join(dir, "passed"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return // The test has not begun to count.
	}
	defer log.Close()
	_, _ = log.WriteString("[" + name + "]\n")
	passed, _ := os.ReadFile(log.Name())
	armed, _ := os.ReadFile(filepath.Join(dir, "armed"))
	if string(armed) == strconv.Itoa(strings.Count(string(passed), "["+name+"]\n"))+" "+name && os.Remove(filepath.Join(dir, "armed")) == nil {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

// Around marks the moment before an effect, and returns the mark for the one after.
func Around(words ...string) func() {
	name := strings.Join(words, " ")
	At("before", name)
	return func() { At("after", name) }
}
