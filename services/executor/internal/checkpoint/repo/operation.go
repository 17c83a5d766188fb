package repo

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// operationNames are where git keeps a merge, rebase, am, cherry-pick or revert that is under way.
var operationNames = []string{
	"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_RR", "MERGE_AUTOSTASH", "SQUASH_MSG",
	"CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "rebase-apply", "rebase-merge", "sequencer",
}

// namedCommit matches a commit at the start of a line, or after a command of a rebase's list.
var namedCommit = regexp.MustCompile(`(?m)^(?:[a-z]+ (?:-[cC] )?|From )?([0-9a-f]{7,64})\b`)

// readOperation stores the files of an operation, as a table of their paths and sums.
// It also returns what may be the commits that they name.
func (r Repo) readOperation(batch *blob.Batch) (_ blob.Sum, commits []string, _ error) {
	var fields []string
	gitDir := os.DirFS(r.GitDir)
	add := func(p string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(gitDir, p)
		if err != nil {
			return err
		}
		for _, match := range namedCommit.FindAllSubmatch(data, -1) {
			commits = append(commits, string(match[1])+"^{commit}")
		}
		sum, err := batch.PutBytes(data)
		fields = append(fields, p, sum.String())
		return err
	}
	for _, name := range operationNames {
		if err := fs.WalkDir(gitDir, name, add); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return blob.Sum{}, nil, err
		}
	}
	sum, err := rows.Put(batch, fields)
	return sum, commits, err
}

// restoreOperation puts an operation's files in place of any that are there.
func (r Repo) restoreOperation(blobs *blob.Store, operation blob.Sum) error {
	table, err := rows.Read(blobs, operation, 2)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(r.GitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	defer failpoint.Around("rewind: replace the merge or rebase")()
	for _, name := range operationNames {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for _, row := range table {
		if err := writeBlob(root, row[0], blobs, row[1]); err != nil {
			return err
		}
	}
	return nil
}

func writeBlob(root *os.Root, p string, blobs *blob.Store, sumText string) error {
	sum, err := blob.Parse(sumText)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.FromSlash(path.Dir(p)), 0o777); err != nil {
		return err
	}
	f, err := root.Create(p)
	if err != nil {
		return err
	}
	return errors.Join(blobs.CopyTo(f, sum), f.Close())
}
