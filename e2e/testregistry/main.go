// Command testregistry leaves the npm of the machine that it runs on with stale
// metadata for agent@1.0.1, says "ready", and serves that package on loopback until
// its input ends.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/npmregistry"
)

func main() {
	registry, home := npmregistry.Start(), os.Getenv("HOME")
	agent := npmregistry.Package{
		Name: "agent", Version: "1.0.0", Bin: map[string]string{"agent": "start"},
		Files: map[string]string{"start": "#!/bin/sh\necho $0 >>$HOME/ran\nexec testagent\n"},
	}
	err := errors.Join(os.WriteFile(filepath.Join(home, ".npmrc"), []byte(registry.Settings()+"update-notifier=false\n"), 0o600), registry.Publish(agent))
	warm := exec.Command("npx", "--yes", "--package="+agent.Spec(), "-c", "exit 0")
	warm.Dir, warm.Stderr = home, os.Stderr
	agent.Version = "1.0.1"
	if err := errors.Join(err, warm.Run(), registry.Publish(agent)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
