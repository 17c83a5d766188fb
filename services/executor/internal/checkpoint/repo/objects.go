package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// A row of a list of objects is git's id, the type, and the sum of the content. Each
// content is a blob of its own, so a file that is staged or committed costs no more.
const objectWidth = 3

// A base that only a side branch holds is lost with that branch. So the commits that lead to
// it are kept too, if they are no more than this.
const maxSideCommits = 100

// floorOf returns the commit below which the repository is trusted with the history.
func (r Repo) floorOf(ctx context.Context, base string) (string, error) {
	commits, err := r.resolve(ctx, base+"^{commit}", "main-worktree/HEAD")
	if err != nil {
		return "", err
	}
	base, usersHead := commits[0], commits[1]
	if base == "" {
		return usersHead, nil
	}
	if usersHead == "" || usersHead == base {
		return base, nil
	}
	fork, err := r.git.Lookup(ctx, "merge-base", base, usersHead)
	if fork == "" {
		return base, err
	}
	side, err := r.git.Text(ctx, "rev-list", "--max-count="+strconv.Itoa(maxSideCommits+1), base, "^"+fork, "--")
	if len(strings.Fields(side)) > maxSideCommits {
		return base, err
	}
	return fork, err
}

// objectsAbove lists what the tips need and the floor lacks. What a partial clone has
// not fetched is left to its remote.
func (r Repo) objectsAbove(ctx context.Context, tips []string, floor string) ([]string, error) {
	revisions := slices.DeleteFunc(slices.Clone(tips), func(tip string) bool { return tip == "" || tip == floor })
	if len(revisions) == 0 {
		return nil, nil
	}
	if floor != "" {
		revisions = append(revisions, "^"+floor)
	}
	var out strings.Builder
	err := r.git.Pipe(ctx, strings.NewReader(strings.Join(revisions, "\n")+"\n"), &out,
		"rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
	return strings.Fields(out.String()), err
}

func stagedObjects(index []indexRow) (ids []string) {
	for _, row := range index {
		if row.kind == staged && row.mode != modeSubmodule {
			ids = append(ids, row.id)
		}
	}
	return ids
}

// putObjects stores objects and a list of them. It reads only those that an earlier list lacks.
func (r Repo) putObjects(ctx context.Context, blobs *blob.Store, batch *blob.Batch, ids []string, earlier blob.Sum) (blob.Sum, error) {
	if len(ids) == 0 {
		return blob.Sum{}, nil
	}
	table, err := rows.Read(blobs, earlier, objectWidth)
	if err != nil && !blob.IsLost(err) {
		return blob.Sum{}, err
	}
	known := map[string][]string{}
	for _, row := range table {
		known[row[0]] = row
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	unknown := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return known[id] != nil })
	if err := r.copyObjects(ctx, batch, unknown, known); err != nil {
		return blob.Sum{}, err
	}
	var fields []string
	for _, id := range ids {
		fields = append(fields, known[id]...)
	}
	return rows.Put(batch, fields)
}

// copyObjects stores the objects that the repository has, and adds their rows to known.
func (r Repo) copyObjects(ctx context.Context, batch *blob.Batch, ids []string, known map[string][]string) error {
	if len(ids) == 0 {
		return nil
	}
	output, stdout := io.Pipe()
	var both errgroup.Group
	both.Go(func() error {
		return stdout.CloseWithError(r.git.Pipe(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), stdout, "cat-file", "--batch", "--buffer"))
	})
	both.Go(func() error {
		defer output.Close()
		objects := bufio.NewReader(output)
		for _, id := range ids {
			row, err := copyObject(batch, objects)
			if err != nil {
				return err
			}
			known[id] = row
		}
		return nil
	})
	return both.Wait()
}

// copyObject stores the next object of `git cat-file --batch`. One that is missing has no row.
func copyObject(batch *blob.Batch, objects *bufio.Reader) (row []string, _ error) {
	header, err := objects.ReadString('\n')
	if err != nil || strings.HasSuffix(header, " missing\n") {
		return nil, err
	}
	var id, kind string
	var size int64
	if _, err := fmt.Sscanf(header, "%s %s %d\n", &id, &kind, &size); err != nil {
		return nil, fmt.Errorf("git cat-file wrote %q: %w", header, err)
	}
	sum, _, err := batch.PutStream(io.LimitReader(objects, size))
	if err != nil {
		return nil, err
	}
	// A newline follows the content, so this fails if that was cut short.
	_, err = objects.ReadByte()
	return []string{id, kind, sum.String()}, err
}

// HasFloor reports whether the repository still has the history that a state builds on.
func (r Repo) HasFloor(ctx context.Context, s State) (bool, error) {
	if s.Floor == "" {
		return true, nil
	}
	found, err := r.resolve(ctx, s.Floor)
	return err == nil && found[0] != "", err
}

// RestoreObjects gives the repository those of a state's objects that it has lost. It changes
// nothing else, so it needs no undoing. It needs an empty directory to work in.
func (r Repo) RestoreObjects(ctx context.Context, blobs *blob.Store, s State, work string) error {
	committed, committedErr := rows.Read(blobs, s.Committed, objectWidth)
	staged, stagedErr := rows.Read(blobs, s.Staged, objectWidth)
	if err := errors.Join(committedErr, stagedErr); err != nil {
		return err
	}
	table := slices.Concat(committed, staged)
	ids := make([]string, len(table))
	for i, row := range table {
		ids[i] = row[0]
	}
	found, err := r.resolve(ctx, ids...)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(work)
	if err != nil {
		return err
	}
	defer root.Close()
	lost := map[string][]string{}
	for i, row := range table {
		if found[i] != "" {
			continue
		}
		lost[row[1]] = append(lost[row[1]], tree.Quote(filepath.Join(work, row[0])))
		if err := writeBlob(root, row[0], blobs, row[2]); err != nil {
			return err
		}
	}
	// Each comes after what it may name.
	for _, kind := range []string{"blob", "tree", "commit", "tag"} {
		if err := r.writeObjects(ctx, kind, lost[kind]); err != nil {
			return err
		}
	}
	return nil
}

func (r Repo) writeObjects(ctx context.Context, kind string, quotedFiles []string) error {
	if len(quotedFiles) == 0 {
		return nil
	}
	defer failpoint.Around("rewind: bring back each", kind)()
	return r.git.Pipe(ctx, strings.NewReader(strings.Join(quotedFiles, "\n")+"\n"), nil,
		"hash-object", "-w", "-t", kind, "--literally", "--no-filters", "--stdin-paths")
}
