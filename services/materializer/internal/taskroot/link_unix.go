//go:build unix

package taskroot

import (
	"os"

	"github.com/recoup/recoup/internal/base/failpoint"
)

func makeLink(target, path string) error {
	defer failpoint.Around("link")()
	return os.Symlink(target, path)
}
