package task

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// NewSources returns sources as they may be stored, each with an id, and the
// variables that hold what their URLs had of credentials.
func NewSources(given []*materializerv1.Source) (rows []*materializerv1.Source, secrets []string, err error) {
	if len(given) == 0 || len(given) > sources.Max {
		return nil, nil, apierr.Invalid("give 1 to %d sources", sources.Max)
	}
	for _, source := range given {
		row, secret, err := sources.Clean(source)
		if err != nil {
			return nil, nil, err
		}
		if secret != "" {
			secrets = append(secrets, secret)
		}
		if !slices.ContainsFunc(rows, func(other *materializerv1.Source) bool { return proto.Equal(other, row) }) {
			rows = append(rows, row)
		}
	}
	withDirectory := 0
	for _, row := range rows {
		row.Id = ids.New()
		if row.GetDirectory() != "" {
			withDirectory++
		}
	}
	if withDirectory > 1 {
		return nil, nil, apierr.Invalid("an agent works in one directory; give it for one source only")
	}
	return rows, secrets, nil
}

// Owner names the task's root.
func Owner(t *pb.Task) *materializerv1.Owner {
	return &materializerv1.Owner{TaskId: t.GetId(), Title: t.GetTitle(), FromSpare: t.GetFromSpare()}
}

// home is where an agent works: where it was told to, in the only source, or else in the root.
func home(t *pb.Task) string {
	for _, source := range t.GetSources() {
		if source.GetDirectory() != "" {
			return sources.WorkDir(source)
		}
	}
	if len(t.GetSources()) == 1 {
		return sources.RealPath(t.GetSources()[0])
	}
	return t.GetRootPath()
}

// UpdateSources replaces rows one by one, since another may have been attached meanwhile.
func (tx Tx) UpdateSources(updated []*materializerv1.Source) {
	for _, source := range updated {
		if i := slices.IndexFunc(tx.Task.GetSources(), func(row *materializerv1.Source) bool { return row.GetId() == source.GetId() }); i >= 0 {
			tx.Task.Sources[i] = source
		}
	}
}

// Attach adds sources that are on disk. With stay, the agent keeps its directory.
func (tx Tx) Attach(added []*materializerv1.Source, stay bool) {
	tx.Task.Sources = append(tx.Task.Sources, added...)
	if !stay {
		tx.Task.WorkspacePath = home(tx.Task)
	}
	tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Sources{Sources: &pb.SourcesChanged{Attached: added, WorkspacePath: tx.Task.GetWorkspacePath()}}})
}

// WithSources returns a copy of the task as Attach would leave it.
func WithSources(t *pb.Task, added []*materializerv1.Source, stay bool) *pb.Task {
	attached := proto.CloneOf(t)
	Tx{Task: attached, Append: func(*pb.TaskEvent) int64 { return 0 }}.Attach(added, stay)
	return attached
}

// FindSource returns the source that a person means, if the task can do without it.
func FindSource(t *pb.Task, name string) (*materializerv1.Source, error) {
	found := slices.DeleteFunc(slices.Clone(t.GetSources()), func(s *materializerv1.Source) bool {
		return name == "" || !slices.Contains([]string{s.GetId(), cmp.Or(sources.Name(s), path.Base(sources.Place(s))), sources.Place(s), s.GetCheckout().GetPath(), s.GetCheckout().GetTarget()}, name)
	})
	switch {
	case len(found) == 0:
		return nil, apierr.New(apierr.NotFound, "the task has no source %q; `recoup task show` lists them", name)
	case len(found) > 1:
		return nil, apierr.New(apierr.AmbiguousID, "the task has %s more than once; give its name in the root, or its id", name)
	case len(t.GetSources()) == 1:
		return nil, apierr.New(apierr.WrongState, "that is the task's only source; remove the task instead")
	}
	return found[0], nil
}

// Detach drops a source.
func (tx Tx) Detach(gone *materializerv1.Source) {
	t := tx.Task
	t.Sources = slices.DeleteFunc(t.GetSources(), func(s *materializerv1.Source) bool { return s.GetId() == gone.GetId() })
	delete(t.GetTimesRefilled(), gone.GetId())
	if isWorktree(gone) {
		t.DetachedSources = keepLatest(append(t.DetachedSources, gone), sources.Max)
	}
	if t.GetWorkspacePath() != "" && (len(t.GetSources()) == 1 || t.GetWorkspacePath() == sources.WorkDir(gone)) {
		t.WorkspacePath = home(t)
	}
	if t.GetGatePath() != "" && t.GetGatePath() == sources.WorkDir(gone) {
		t.GatePath = t.GetWorkspacePath()
	}
	if failure := t.GetActiveError(); failure.GetTaskRepositoryId() == gone.GetId() {
		failure.TaskRepositoryId, failure.RecoveryActions = "", []pb.RecoveryAction{Retry}
	}
	tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Sources{Sources: &pb.SourcesChanged{Detached: []*materializerv1.Source{gone}, WorkspacePath: t.GetWorkspacePath()}}})
}

// Adoption tells the executor what the task's workspace is.
func Adoption(t *pb.Task) *executorv1.AdoptLayoutRequest {
	req := &executorv1.AdoptLayoutRequest{WorkspaceId: t.GetId()}
	if t.GetWorkspacePath() == "" {
		return req
	}
	req.Layout = &executorv1.Layout{Directory: t.GetWorkspacePath(), GitConfig: t.GetGitConfig()}
	for _, s := range t.GetSources() {
		root := &executorv1.SourceRoot{SourceId: s.GetId(), Path: sources.RealPath(s), Entry: s.GetCheckout().GetPath(), BaseCommit: s.GetCheckout().GetBaseCommit()}
		if !sources.IsLink(s) {
			root.Branch = s.GetCheckout().GetBranch()
			root.MergeBase = cmp.Or(s.GetCheckout().GetMergeBase(), root.GetBaseCommit())
		}
		req.Layout.Sources = append(req.Layout.Sources, root)
	}
	return req
}

// Lease asks for the task's root. Links are only shared, so that tasks can have a
// folder in common, but for the one that an agent is to work in.
func Lease(t *pb.Task, id string, kind executorv1.LeaseKind) *executorv1.AcquireLeaseRequest {
	req := &executorv1.AcquireLeaseRequest{LeaseId: id, Kind: kind, Paths: []string{t.GetRootPath()}, EnvironmentId: t.GetEnvironmentId()}
	for _, s := range t.GetSources() {
		switch target := s.GetCheckout().GetTarget(); {
		case target == "":
		case sources.WorkDir(s) == t.GetWorkspacePath() && kind == executorv1.LeaseKind_LEASE_KIND_TURN:
			req.Paths = append(req.Paths, target)
		default:
			req.SharedPaths = append(req.SharedPaths, target)
		}
	}
	return req
}

// Session says how to bring the task's agent up.
func Session(t *pb.Task) *executorv1.Session {
	spec := t.GetSpec()
	session := &executorv1.Session{
		Id:            t.GetId(),
		Agent:         Agent(t),
		Permissions:   spec.GetPermissions(),
		Gate:          spec.GetGate(),
		GateDirectory: t.GetGatePath(),
		Directory:     t.GetWorkspacePath(),
		OfferTools:    true,
	}
	if all := t.GetSources(); len(all) > 0 {
		session.Repository = repositoryOf(t, all[0])
	}
	return session
}

// repositoryOf names a source's repository in the same way from every checkout of it. It is empty for a folder.
func repositoryOf(t *pb.Task, source *materializerv1.Source) string {
	if dir := source.GetCheckout().GetCommonDir(); dir != "" && !IsRemote(t) && !sources.IsURL(source.GetRepository()) {
		return strings.TrimSuffix(dir, "/.git")
	}
	return source.GetRepository()
}

// WorksOn reports whether one of a task's own worktrees is on a branch.
func WorksOn(t *pb.Task, branch string) bool {
	return slices.ContainsFunc(t.GetSources(), func(s *materializerv1.Source) bool { return isWorktree(s) && s.GetCheckout().GetBranch() == branch })
}

// CheckAllowed refuses sources that the user has not let the agent add.
func CheckAllowed(t *pb.Task, rows []*materializerv1.Source) error {
	allowed := t.GetSpec().GetAllowedSources()
	for _, row := range rows {
		if !sources.Allows(allowed, row) {
			return apierr.New(apierr.Forbidden, "the user has not allowed %s, so nothing was added; ask them to attach it (--allow-source named %s)", sources.Place(row), cmp.Or(strings.Join(allowed, ", "), "nothing"))
		}
	}
	return nil
}

// Target says what a run is to heal.
func Target(t *pb.Task, prompt string) *recoveryv1.Target {
	target := &recoveryv1.Target{
		Host: t.GetSpec().GetHost(), Directory: t.GetGatePath(), Gate: t.GetSpec().GetGate(), EnvironmentId: t.GetEnvironmentId(), Prompt: prompt,
		FirstPort: t.GetFirstPort(),
	}
	// A gate in a linked checkout is healed there. Otherwise it may need its siblings.
	if len(t.GetSources()) > 1 {
		target.Root = t.GetRootPath()
	}
	for _, s := range t.GetSources() {
		target.Paths = append(target.Paths, sources.RealPath(s))
		if sources.WorkDir(s) != t.GetGatePath() {
			continue
		}
		target.BaseCommit = cmp.Or(s.GetCheckout().GetMergeBase(), s.GetCheckout().GetBaseCommit())
		switch {
		case s.GetFolder() != "" && s.GetDirectory() != "":
			target.Root = sources.RealPath(s) // With no repository, nothing else says where the tree begins.
		case sources.IsLink(s):
			target.Root = ""
		}
	}
	return target
}
