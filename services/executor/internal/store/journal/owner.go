package journal

import (
	"cmp"
	"os"
	"path"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// owner is whom a path belongs to. The zero owner is whoever makes it.
type owner struct {
	Known    bool
	UID, GID int
}

// ownerFor returns a path's present owner. What root adds goes to the owner of
// the directory above, who could else not edit it.
func ownerFor(root tree.Root, c tree.Change) (owner, error) {
	p := c.Path
	if c.Before.Kind == tree.Absent {
		obstacle, _, err := root.Obstacle(p)
		if err != nil || os.Geteuid() != 0 {
			return owner{}, err
		}
		p = path.Dir(cmp.Or(obstacle, p))
	}
	info, err := root.Lstat(p)
	if err != nil {
		return owner{}, err
	}
	return ownerOf(info), nil
}

// give hands a path to the owner, as far as this process may.
func (o owner) give(root tree.Root, p string) error {
	if !o.Known {
		return nil
	}
	if err := root.Lchown(p, o.UID, o.GID); !mayNotChown(err) {
		return err
	}
	return nil
}
