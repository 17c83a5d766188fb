package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/recoup/recoup/internal/server/diskspace"
	"github.com/recoup/recoup/internal/server/service"
)

// storeSize measures the folders in which the executor keeps what files have held.
func storeSize(home string) Finding {
	dir := filepath.Join(home, string(service.Executor))
	var size int64
	add := func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += diskspace.OnDisk(info.Size())
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil // There is none yet, or the daemon has just dropped it.
		}
		return err
	}
	for _, folder := range []string{"blobs", "checkpoints", "snapshots", "patches", "journal"} {
		if err := filepath.Walk(filepath.Join(dir, folder), add); err != nil {
			return Finding{Subject: "store", Found: err.Error(), Advice: "Let your user read " + dir + "."}
		}
	}
	return Finding{Subject: "store", OK: true, Found: fmt.Sprintf("%s of checkpoints and fixes, in %s", service.ByteSize(size), dir)}
}
