package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	// hostLimit keeps a host that is gone from holding up the rest of a page.
	hostLimit = 4 * time.Second
	// changesEvery spares the host a `git diff` for each word of the agent's.
	changesEvery = 5 * time.Second
	// Of maxRead bytes, maxShown are shown. A lock file must not use up the room of the files after it.
	maxRead, maxShown, maxShownOfFile = 4 << 20, 256 << 10, 64 << 10
	maxFiles                          = 500
)

type taskPage struct {
	api API
	id  string
	// after is the last event that has been read.
	after    int64
	overlaps []*launchv1.Overlap

	Task         *launchv1.Task
	Conversation conversation
	Runs         []*recoveryv1.RunSummary
	Changes      changes
	Checkpoints  checkpoints
	Picker       picker
	// MissingNames are the lost variables that the monitor does not have either.
	MissingNames []string
}

type changes struct {
	at    time.Time
	state launchv1.TaskState
	// wasChanging means that a job, such as a rewind, was under way.
	wasChanging bool

	Sources []sourceDiff
	IsCut   bool
	Problem string
}

func (c *changes) isOutdated(t *launchv1.Task) bool {
	return c.state != t.GetState() || c.wasChanging != (len(t.GetJobs()) > 0) || time.Since(c.at) > changesEvery
}

type sourceDiff struct {
	Name  string
	Files []*fileDiff

	diff []byte
}

// picker holds the branches for one failure.
type picker struct {
	stamp string
	// Branches is empty if they cannot all be listed, and the person then types one.
	Branches []string
	Default  string
}

// Failure is the one card's, or nil.
func (p *taskPage) Failure() *launchv1.TaskFailure { return view.OpenFailure(p.Task) }

// Remarks are what the task's state alone would hide.
func (p *taskPage) Remarks() []string { return view.Remarks(p.Task) }

func (p *taskPage) load(ctx context.Context) (_ frame, err error) {
	if err := p.catchUp(ctx); err != nil {
		return frame{}, err
	}
	if err := attention.Check(p.Task); err != nil {
		return frame{}, err
	}
	if p.Runs, err = view.RunsOf(ctx, p.api.Recovery, p.id); err != nil {
		return frame{}, err
	}
	onHost, cancel := context.WithTimeout(ctx, hostLimit)
	defer cancel()
	if p.Changes.isOutdated(p.Task) {
		p.loadChanges(onHost)
		if attention.Offers(p.Task, attention.Sync) {
			// Ignore the error: the page then shows the position that was found last.
			if resp, _ := p.api.Launch.GetTask(onHost, &launchv1.GetTaskRequest{TaskId: p.id, Compare: true}); resp != nil {
				p.overlaps = resp.GetTask().GetOverlaps()
			}
		}
		p.Checkpoints = p.api.readCheckpoints(onHost, p.id)
	}
	p.Task.Overlaps = p.overlaps
	if attention.Offers(p.Task, attention.SupplyEnvironment) {
		// Ignore the error: a caller who may only read cannot supply any.
		resp, _ := p.api.Launch.SupplyEnvironment(onHost, &launchv1.SupplyEnvironmentRequest{TaskId: p.id, Environment: p.api.Environment, ValidateOnly: true})
		p.MissingNames = resp.GetMissingNames()
	}
	for _, action := range p.Failure().GetRecoveryActions() {
		if action == launchv1.RecoveryAction_RECOVERY_ACTION_PICK_BASE_BRANCH && p.Picker.stamp != p.Failure().GetStamp() {
			p.Picker = picker{stamp: p.Failure().GetStamp()}
			if resp, _ := p.api.Launch.ListBaseBranches(onHost, &launchv1.ListBaseBranchesRequest{TaskId: p.id}); resp.GetNextPageToken() == "" {
				p.Picker.Branches, p.Picker.Default = resp.GetBranches(), resp.GetDefaultBranch()
			}
		}
	}
	return frame{Template: "task", Title: p.Task.GetTitle(), Path: "/tasks/" + p.id}, nil
}

// catchUp reads the events since the last time, and the task as they leave it.
func (p *taskPage) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp, err := range rpc.Messages(p.api.Launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: p.id, AfterSequence: p.after})) {
		if err != nil {
			return err
		}
		for _, event := range resp.GetEvents() {
			p.Conversation.add(event)
			p.after = event.GetSequence()
		}
		if resp.GetTask() != nil {
			p.Task, p.id = resp.GetTask(), resp.GetTask().GetId()
			break
		}
	}
	return nil
}

func (p *taskPage) loadChanges(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &p.Changes
	*c = changes{at: time.Now(), state: p.Task.GetState(), wasChanging: len(p.Task.GetJobs()) > 0}
	names := map[string]string{}
	for _, s := range p.Task.GetSources() {
		names[s.GetId()] = sources.Name(s)
	}
	defer c.split()
	size := 0
	for resp, err := range rpc.Messages(p.api.Workspaces.DiffTask(ctx, &launchv1.DiffTaskRequest{TaskId: p.id, Redacted: true})) {
		if err != nil {
			c.Problem = apierr.From(err).Message
			return
		}
		if name := names[resp.GetSourceId()]; len(c.Sources) == 0 || c.Sources[len(c.Sources)-1].Name != name {
			c.Sources = append(c.Sources, sourceDiff{Name: name})
		}
		last, piece := &c.Sources[len(c.Sources)-1], resp.GetDiff()
		last.diff = append(last.diff, piece[:min(len(piece), maxRead-size)]...)
		if size += len(piece); size > maxRead {
			c.IsCut = true
			return
		}
	}
}

func (c *changes) split() {
	for i, s := range c.Sources {
		files := splitDiff(s.diff, func(file, all int) bool { return file <= maxShownOfFile && all <= maxShown/len(c.Sources) })
		c.IsCut = c.IsCut || len(files) > maxFiles || slices.ContainsFunc(files, func(f *fileDiff) bool { return f.Dropped > 0 })
		c.Sources[i] = sourceDiff{Name: s.Name, Files: files[:min(len(files), maxFiles)]}
	}
}
