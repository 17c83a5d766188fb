package task

import (
	"slices"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const maxOverlapFiles = 20

// IsOpen reports whether a task has work that may yet land.
func IsOpen(t *pb.Task) bool { return !t.GetRemoved() && !t.GetLanded() && HasWorktree(t) }

// IsComparable reports whether a task has a worktree to compare with its base. One that has landed may have been worked in since.
func IsComparable(t *pb.Task) bool {
	return IsOpen(t) || t.GetLanded() && !t.GetRemoved() && !t.GetTrimmed()
}

// Worktrees returns the sources that Recoup has checked out for a task.
func Worktrees(t *pb.Task) []*materializerv1.Source {
	return slices.DeleteFunc(slices.Clone(t.GetSources()), func(s *materializerv1.Source) bool { return !isWorktree(s) })
}

// LandedOn returns the branch that a source last landed on, or "".
func LandedOn(t *pb.Task, source *materializerv1.Source) string {
	for _, landing := range t.GetLandings() {
		if landing.GetSourceId() == source.GetId() {
			return landing.GetBranch()
		}
	}
	return ""
}

// Positioned records a check that was made of the task as it was, unless a turn or a sync has outdated that.
func (tx Tx) Positioned(was *pb.Task, position *pb.Position) {
	sameBase := func(a, b *materializerv1.Source) bool {
		return a.GetCheckout().GetBaseCommit() == b.GetCheckout().GetBaseCommit()
	}
	isSameTurn := was.GetCurrentTurn() == tx.Task.GetCurrentTurn() && AtRest(was) == AtRest(tx.Task)
	if IsComparable(tx.Task) && was.GetLanded() == tx.Task.GetLanded() && isSameTurn && slices.EqualFunc(was.GetSources(), tx.Task.GetSources(), sameBase) {
		tx.Task.Position = position
	}
}

// FillOverlaps gives each open task the others among some that change the same files.
func FillOverlaps(tasks, among []*pb.Task) {
	changedBy := map[changedFile][]string{}
	for _, other := range among {
		for _, file := range changedFiles(other) {
			changedBy[file] = append(changedBy[file], other.GetId())
		}
	}
	for _, t := range tasks {
		byTask := map[string]*pb.Overlap{}
		for _, file := range changedFiles(t) {
			for _, id := range changedBy[file] {
				if id == t.GetId() {
					continue
				}
				if byTask[id] == nil {
					byTask[id] = &pb.Overlap{TaskId: id}
					t.Overlaps = append(t.Overlaps, byTask[id])
				}
				if len(byTask[id].GetFiles()) < maxOverlapFiles {
					byTask[id].Files = append(byTask[id].Files, []byte(file.path))
				}
			}
		}
	}
}

type changedFile struct {
	repository, path string
}

func changedFiles(t *pb.Task) (files []changedFile) {
	if !IsOpen(t) {
		return nil
	}
	for _, comparison := range t.GetPosition().GetComparisons() {
		repository := repositoryOf(t, Row(t, comparison.GetSourceId()))
		for _, path := range comparison.GetChangedFiles() {
			files = append(files, changedFile{repository: repository, path: string(path)})
		}
	}
	return files
}
