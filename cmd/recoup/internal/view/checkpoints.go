package view

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const dayAndMinute = "2006-01-02 15:04"

// CheckpointsOf returns every page of a task's checkpoints as one.
func CheckpointsOf(ctx context.Context, client launchv1.TaskCheckpointServiceClient, taskID string) (*launchv1.ListTaskCheckpointsResponse, error) {
	all := new(launchv1.ListTaskCheckpointsResponse)
	req := &launchv1.ListTaskCheckpointsRequest{TaskId: taskID}
	for {
		page, err := client.ListTaskCheckpoints(ctx, req)
		if err != nil {
			return nil, err
		}
		all.Checkpoints = append(all.Checkpoints, page.GetCheckpoints()...)
		all.KeptUntil = page.GetKeptUntil()
		if page.GetNextPageToken() == "" {
			return all, nil
		}
		req.PageToken = page.GetNextPageToken()
	}
}

// Checkpoints lists checkpoints, and names the files that they do not have.
func (v *View) Checkpoints(all []*commonv1.Checkpoint) {
	var rows [][]string
	var leftOut [][]byte
	for _, c := range all {
		at := c.GetTakenAt().AsTime().Local().Format("Jan _2 15:04:05")
		rows = append(rows, []string{c.GetId(), fmt.Sprint(c.GetTurn()), at, Reveal(Cause(c)), Reveal(Changed(c.GetChanges()))})
		leftOut = append(leftOut, c.GetLeftOut()...)
	}
	v.Table("", []string{"ID", "TURN", "TIME", "TAKEN", "CHANGED SINCE THE ONE BEFORE"}, rows)
	v.leftOut("Too large or unreadable, so not kept, and left alone by a rewind", leftOut)
}

func (v *View) leftOut(why string, paths [][]byte) {
	slices.SortFunc(paths, bytes.Compare)
	if paths = slices.CompactFunc(paths, bytes.Equal); len(paths) > 0 {
		v.lines(warn.Render("! "), plain, why+": "+Reveal(string(bytes.Join(paths, []byte(", ")))))
	}
}

// Cause says when a checkpoint was taken, such as "before `git clean -fd`".
func Cause(c *commonv1.Checkpoint) string {
	if c.GetCause() == commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_COMMAND && c.GetDetail() != "" {
		oneLine := strings.Join(strings.Fields(c.GetDetail()), " ")
		return "before `" + clip.Head(oneLine, 40) + "`"
	}
	return words(enum.Name(c.GetCause()))
}

// Changed sums up in a few words how worktrees differ.
func Changed(worktrees []*commonv1.WorktreeChanges) string {
	var parts []string
	for _, w := range worktrees {
		text := changedIn(w)
		if len(worktrees) > 1 {
			text = w.GetName() + ": " + text
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func changedIn(w *commonv1.WorktreeChanges) string {
	const mostNamed = 2
	var parts []string
	for _, file := range w.GetFiles()[:min(len(w.GetFiles()), mostNamed)] {
		parts = append(parts, enum.Name(file.GetKind())+" "+string(file.GetPath()))
	}
	if more := w.GetChangedFiles() - mostNamed; more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	if w.GetHeadMoved() {
		parts = append(parts, "HEAD")
	} else if w.GetIndexChanged() {
		parts = append(parts, "the index")
	}
	return strings.Join(parts, ", ")
}

// Discarded says that a turn has thrown work away.
func Discarded(d *commonv1.Discard) string {
	return fmt.Sprintf("The agent threw away its earlier work in %d of %d files. Checkpoint %s still has it.", d.GetFilesLost(), d.GetFilesBefore(), d.GetCheckpointId())
}

// RewoundTo says where a rewind went.
func RewoundTo(r *executorv1.Rewound) string {
	to := r.GetCheckpoint()
	if turn := r.GetUndoneTurn(); turn > 0 {
		return fmt.Sprintf("Rewound to checkpoint %s, which undid turn %d.", to.GetId(), turn)
	}
	return fmt.Sprintf("Rewound to checkpoint %s (turn %d, %s).", to.GetId(), to.GetTurn(), Cause(to))
}

// Rewound says what a rewind has changed, and how to get back.
func (v *View) Rewound(t *launchv1.Task, r *executorv1.Rewound) {
	const whyLeft = "Too large or unreadable, so not kept, and not put back"
	id := ids.Short(t.GetId())
	if len(r.GetChanges()) == 0 {
		v.Checkf(true, "Nothing has changed: the files that checkpoint %s keeps were as it has them already.", r.GetCheckpoint().GetId())
		v.leftOut(whyLeft, r.GetCheckpoint().GetLeftOut())
		// The same command now goes further back, which nobody would expect of one that did nothing.
		if turn := r.GetUndoneTurn(); turn > 1 {
			v.Printf("  Turn %d counts as undone.", turn)
			v.next([]step{{"recoup task rewind " + id, "undo the turn before it"}})
		}
		return
	}
	v.Checkf(true, "%s", RewoundTo(r))
	for _, w := range r.GetChanges() {
		v.Table("  ", nil, rewoundRows(w, len(t.GetSources()) > 1))
	}
	v.leftOut(whyLeft, r.GetCheckpoint().GetLeftOut())
	v.next([]step{
		{"recoup task rewind " + id + " " + r.GetPreviousCheckpointId(), "take this rewind back"},
		{"recoup task prompt " + id + ` "..."`, "go on; the agent is told what was undone"},
	})
}

func rewoundRows(w *commonv1.WorktreeChanges, isOneOfSeveral bool) (rows [][]string) {
	prefix := ""
	if isOneOfSeveral {
		prefix = w.GetName() + "/"
	}
	for _, file := range w.GetFiles() {
		rows = append(rows, []string{enum.Name(file.GetKind()), Reveal(prefix + string(file.GetPath()))})
	}
	if more := int(w.GetChangedFiles()) - len(w.GetFiles()); more > 0 {
		rows = append(rows, []string{"", fmt.Sprintf("and %d more", more)})
	}
	if w.GetHeadMoved() {
		rows = append(rows, []string{"moved", "HEAD in " + w.GetName()})
	}
	if w.GetIndexChanged() {
		rows = append(rows, []string{"put back", "the index in " + w.GetName()})
	}
	return rows
}

// Removed says that a task is removed, and whether its work can be brought back.
func (v *View) Removed(t *launchv1.Task, purged bool) {
	id, more := ids.Short(t.GetId()), ""
	owesPurge := slices.ContainsFunc(t.GetOwed(), (*launchv1.Hold).GetDropCheckpoints)
	switch {
	case purged && !owesPurge:
		more = " Its checkpoints are dropped."
	case t.GetRestorableUntil() != nil:
		restore := commands.Join(append([]string{"recoup", "task", "restore", id}, v.ServerFlags...)...)
		more = fmt.Sprintf(" Its work can be restored until %s: %s", t.GetRestorableUntil().AsTime().Local().Format(dayAndMinute), restore)
	}
	v.Checkf(true, "Task %s is removed.%s", id, more)
	if owesPurge {
		v.lines(warn.Render("! "), plain, "Its checkpoints are still on its host, which did not drop them. Recoup goes on trying.")
	}
}

// RemovedTasks lists tasks that can be restored.
func (v *View) RemovedTasks(tasks []*launchv1.Task) {
	var rows [][]string
	for _, t := range tasks {
		until := "its host is away"
		if at := t.GetRestorableUntil(); at != nil {
			until = at.AsTime().Local().Format(dayAndMinute)
		}
		rows = append(rows, []string{ids.Short(t.GetId()), Age(t.GetCreatedAt()), until, t.GetTitle()})
	}
	v.Table("", []string{"ID", "AGE", "KEPT UNTIL", "TITLE"}, rows)
}

// Restored says where a removed task's work has been put.
func (v *View) Restored(branches []*launchv1.RestoredBranch) {
	var steps []step
	for _, b := range branches {
		if b.GetBranch() != "" {
			v.Checkf(true, "The work is on the branch %s, in %s.", b.GetBranch(), b.GetRepository())
			v.leftOut("Too large or unreadable, so not in it", b.GetLeftOut())
			steps = append(steps, step{mergeCommand(b.GetRepository(), b.GetBranch()), "take it"})
		}
	}
	v.next(steps)
}

// Pruned says what a prune has made of a task.
func (v *View) Pruned(r *launchv1.PruneResult, isDryRun bool) {
	task := fmt.Sprintf("%s (%s): %s.", ids.Short(r.GetTaskId()), shorten(oneLine(r.GetTitle()), 30), strings.TrimSuffix(r.GetReason(), "."))
	switch {
	case !r.GetRemoved():
		v.lines(faint.Render("· "), plain, "Kept "+task)
	case isDryRun:
		v.lines(good.Render("· "), plain, "Would remove "+task)
	default:
		v.Checkf(true, "Removed %s", task)
	}
}
