package transport

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
)

// program is the recoup that a host is to run.
type program struct{ path, hash string }

// program reads a binary that the user has named afresh each time: they may have built it since the last try.
func (a Address) program() (program, error) {
	if a.binary != "" {
		return readProgram(a.binary)
	}
	return ownProgram()
}

var ownProgram = sync.OnceValues(func() (program, error) {
	if runtime.GOOS == "linux" {
		return readProgram("/proc/self/exe") // The link holds even if an upgrade has replaced the file.
	}
	self, err := os.Executable()
	if err != nil {
		return program{}, err
	}
	return readProgram(self)
})

func readProgram(path string) (program, error) {
	file, err := os.Open(path)
	if err != nil {
		return program{}, err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return program{path: path, hash: fmt.Sprintf("%.12x", sum.Sum(nil))}, err
}
