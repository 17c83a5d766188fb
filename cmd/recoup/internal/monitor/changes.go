package monitor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	// hostLimit keeps a host that is gone from holding up the rest of a page.
	hostLimit = 8 * time.Second
	// changesEvery spares the host a `git diff` for each word of the agent's.
	changesEvery = 5 * time.Second
	// A lock file must not use up the room of the files after it. One file that is asked for has maxAlone.
	maxShown, maxShownOfFile, maxAlone = 256 << 10, 64 << 10, 1 << 20
	maxFiles                           = 1000
)

// changes are what a task, or one of its turns, has changed.
type changes struct {
	// Turn is 0 for all of them, and File is empty unless only that one is wanted.
	Turn int32
	File string
	// onlyCounts keeps no lines.
	onlyCounts bool

	at    time.Time
	state string

	Sources []sourceDiff
	// Linked are the names of the folders whose changes nothing tracks.
	Linked                []string
	Files, Added, Removed int
	// Unlisted counts the files past maxFiles.
	Unlisted int
	Problem  string
	// Digest is the same for the same changes, and empty if they could not be read.
	Digest string
	// Secrets are the new files that may hold some.
	Secrets []string
}

type sourceDiff struct {
	ID, Name string
	Files    []*fileDiff
}

// refresh reads them again, and reports so, if the task has moved on or they are old.
func (c *changes) refresh(ctx context.Context, api API, t *launchv1.Task) bool {
	if c.state == versionOf(t) && time.Since(c.at) < changesEvery {
		return false
	}
	*c = changes{Turn: c.Turn, File: c.File, onlyCounts: c.onlyCounts, state: versionOf(t)}
	defer func() { c.at = time.Now() }()
	for _, s := range t.GetSources() {
		if s.GetFolder() != "" {
			c.Linked = append(c.Linked, lastName(s.GetFolder()))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, hostLimit)
	defer cancel()
	switch {
	case t.GetWorkspacePath() == "":
	case c.Turn > 0:
		readDiff(c, t, rpc.Messages(api.Checkpoints.DiffTaskTurn(ctx, &launchv1.DiffTaskTurnRequest{TaskId: t.GetId(), Turn: c.Turn, Redacted: true})))
	default:
		readDiff(c, t, rpc.Messages(api.Workspaces.DiffTask(ctx, &launchv1.DiffTaskRequest{TaskId: t.GetId(), Redacted: true, NamesAll: true})))
	}
	return true
}

// diffPiece is the next part of one source's diff.
type diffPiece interface {
	GetSourceId() string
	GetDiff() []byte
}

func readDiff[Piece diffPiece](c *changes, t *launchv1.Task, pieces iter.Seq2[Piece, error]) {
	fits := func(f *fileDiff, file, all int) bool {
		if c.File != "" {
			return f.Name == c.File && file <= maxAlone
		}
		return !c.onlyCounts && file <= maxShownOfFile && all <= maxShown/len(t.GetSources())
	}
	readers, digest := map[string]*diffReader{}, sha256.New()
	for piece, err := range pieces {
		if err != nil {
			c.Problem = apierr.From(err).Message
			return // Counts of a part would pass for the whole.
		}
		if readers[piece.GetSourceId()] == nil {
			readers[piece.GetSourceId()] = &diffReader{fits: fits}
		}
		readers[piece.GetSourceId()].add(piece.GetDiff())
		digest.Write(piece.GetDiff())
	}
	c.Digest = hex.EncodeToString(digest.Sum(nil))
	for _, s := range slices.Concat(t.GetSources(), t.GetDetachedSources()) {
		if r := readers[s.GetId()]; r != nil {
			c.add(sourceDiff{ID: s.GetId(), Name: sources.Name(s), Files: r.end()})
		}
	}
}

func (c *changes) add(s sourceDiff) {
	if c.File != "" {
		s.Files = slices.DeleteFunc(s.Files, func(f *fileDiff) bool { return f.Name != c.File })
	}
	for _, f := range s.Files {
		c.Files, c.Added, c.Removed = c.Files+1, c.Added+f.Added, c.Removed+f.Removed
		f.IsOpen = f.IsOpen || c.File != ""
		if f.isNew && redact.IsSecretFile(f.Name) {
			c.Secrets = append(c.Secrets, f.Name)
		}
	}
	c.Unlisted += max(0, len(s.Files)-maxFiles)
	if s.Files = s.Files[:min(len(s.Files), maxFiles)]; len(s.Files) > 0 {
		c.Sources = append(c.Sources, s)
	}
}
