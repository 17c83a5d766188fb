package diff

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Findings are what a reviewer needs to know of the changed bytes.
type Findings struct {
	WhitespaceOnly, AddsSecret tree.Set
	// These are about files that held conflicts.
	LeavesMarkers, DropsSide tree.Set
	// Secrets are all that either side holds.
	Secrets []string
}

// Inspect reads both sides of every change.
func Inspect(blobs *blob.Store, r *redact.Redactor, changes []tree.Change) (Findings, error) {
	f := Findings{WhitespaceOnly: tree.Set{}, AddsSecret: tree.Set{}, LeavesMarkers: tree.Set{}, DropsSide: tree.Set{}}
	inDeleted, inAdded := map[string]bool{}, map[string][]string{}
	for _, c := range changes {
		before, err := contentOf(blobs, c.Before)
		if err != nil {
			return f, err
		}
		after, err := contentOf(blobs, c.After)
		if err != nil {
			return f, err
		}
		f.WhitespaceOnly[c.Path] = c.Before.Kind == tree.File && c.After.Kind == tree.File &&
			c.Before.Mode == c.After.Mode && sameButForSpace(c.Path, before, after)
		f.LeavesMarkers[c.Path], f.DropsSide[c.Path] = judgeResolution(before, after)

		had, has := r.Secrets(before), r.Secrets(after)
		f.Secrets = append(append(f.Secrets, had...), has...)
		switch {
		case !c.After.IsLeaf():
			addAll(inDeleted, had)
		case !c.Before.IsLeaf():
			inAdded[c.Path] = has
		default:
			f.AddsSecret[c.Path] = anyOutside(addAll(map[string]bool{}, had), has)
		}
	}
	// A rename is a deletion and an addition, and the secret that it moves is not new.
	for p, has := range inAdded {
		f.AddsSecret[p] = anyOutside(inDeleted, has)
	}
	return f, nil
}

func addAll(set map[string]bool, secrets []string) map[string]bool {
	for _, secret := range secrets {
		set[secret] = true
	}
	return set
}

func anyOutside(set map[string]bool, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(secret string) bool { return !set[secret] })
}

// Digest is equal for equal changes in equal order.
func Digest(changes []tree.Change) string {
	h := sha256.New()
	for _, c := range changes {
		for _, e := range []tree.Entry{c.Before, c.After} {
			fmt.Fprintf(h, "%q %d %o %s %q\n", c.Path, e.Kind, e.Mode, e.Sum, e.Target)
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
