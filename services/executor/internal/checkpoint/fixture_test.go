package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/store"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

const (
	task = "task"
	// envSecret is the value of a secret-named variable in every operation.
	envSecret = "correct-horse-battery"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	treetest.T
	Errorf(format string, args ...any)
}

// fixture is a server with one task, and a client that reaches it over gRPC.
type fixture struct {
	t    testing.TB
	home string
	// repo is the user's checkout, and dir the task's worktree.
	repo, dir string
	layout    *executorv1.Layout
	limits    Limits

	server *Server
	client executorv1.CheckpointServiceClient
	stop   func()
	turns  int32
	// notes and discard are from the latest operation.
	notes   string
	discard *commonv1.Discard
}

// start makes a repository whose first commit has what the script made, and a worktree of it.
func start(t testing.TB, script string) *fixture { return startOn(t, testenv.Repo(t, script)) }

func startOn(t testing.TB, repository string) *fixture {
	f := &fixture{t: t, home: testenv.Dir(t), repo: repository, limits: Limits{Age: 14 * 24 * time.Hour, Size: 5 << 30}}
	f.layout = &executorv1.Layout{Directory: testenv.Dir(t)}
	f.open()
	t.Cleanup(func() { f.stop() })
	f.dir = f.attach("main", repository)
	return f
}

// attach gives the task a worktree of a repository, on the branch "work".
func (f *fixture) attach(name, repository string) (dir string) {
	dir = filepath.Join(f.layout.GetDirectory(), name)
	base := testenv.Sh(f.t, repository, "git worktree add -q -b work "+dir+"; git rev-parse HEAD")
	f.layout.Sources = append(f.layout.Sources, &executorv1.SourceRoot{SourceId: name, Path: dir, Entry: dir, BaseCommit: base, Branch: "work"})
	check(f.t, f.server.layouts.Adopt(task, f.layout))
	return dir
}

func (f *fixture) open() {
	ctx := f.t.Context()
	h := testenv.Must(host.Open(filepath.Join(f.home, "host"), host.Settings{}, slog.Default()))(f.t)
	env := &commonv1.Environment{}
	for _, entry := range testenv.Env().With("DEPLOY_TOKEN=" + envSecret) {
		env.Variables = append(env.Variables, []byte(entry))
	}
	testenv.Must(h.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: "test", Environment: env}))(f.t)
	leases := testenv.Must(lease.Open(filepath.Join(f.home, "leases"), 0))(f.t)
	layouts := testenv.Must(layout.Open(filepath.Join(f.home, "layouts")))(f.t)
	st := testenv.Must(store.Open(filepath.Join(f.home, "store")))(f.t)
	f.server = testenv.Must(Open(ctx, st, h, leases, layouts, f.limits))(f.t)
	st.StartSweeping(f.server)
	testenv.Must(leases.Acquire(ctx, lease.Request{ID: "lease", Kind: executorv1.LeaseKind_LEASE_KIND_CHANGE, Paths: []string{f.layout.GetDirectory()}}))(f.t)

	listener, grpcServer := bufconn.Listen(1<<20), grpc.NewServer()
	executorv1.RegisterCheckpointServiceServer(grpcServer, f.server)
	go func() { _ = grpcServer.Serve(listener) }()
	conn := testenv.Must(grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })))(f.t)
	f.client = executorv1.NewCheckpointServiceClient(conn)
	f.stop = sync.OnceFunc(func() {
		grpcServer.Stop()
		check(f.t, errors.Join(conn.Close(), h.Close()))
		f.server.Close()
		st.Close()
	})
}

func (f *fixture) restart() {
	f.stop()
	f.open()
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	return testenv.Sh(f.t, f.dir, script)
}

func check(t treetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantEqual[V comparable](t tester, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func wantRefusal(t testing.TB, err error, reason commonv1.ErrorReason, mention string) {
	t.Helper()
	if !apierr.Is(err, reason) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want %v that mentions %q", err, reason, mention)
	}
}

func (f *fixture) wantNote(mention string) {
	f.t.Helper()
	if !strings.Contains(f.notes, mention) {
		f.t.Errorf("the notes %q do not mention %q", f.notes, mention)
	}
}

func newOp() *hostv1.Operation {
	return &hostv1.Operation{Owner: "test", Name: ids.New(), EnvironmentId: "test"}
}

func (f *fixture) observe(progress *hostv1.Progress) {
	for _, activity := range progress.GetActivities() {
		f.notes += activity.GetNote()
		f.discard = cmp.Or(activity.GetDiscard(), f.discard)
	}
}

// receive passes on each message of a stream.
func receive[M any](stream grpc.ServerStreamingClient[M], err error, each func(*M)) error {
	for err == nil {
		var m *M
		if m, err = stream.Recv(); err == nil {
			each(m)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// take returns the id of the checkpoint that has the present.
func (f *fixture) take() (id string) {
	f.t.Helper()
	stream, err := f.client.TakeCheckpoint(f.t.Context(), &executorv1.TakeCheckpointRequest{Operation: newOp(), WorkspaceId: task})
	check(f.t, receive(stream, err, func(m *executorv1.TakeCheckpointResponse) { id = m.GetResult().GetCheckpoint().GetId() }))
	return id
}

func (f *fixture) list() []*commonv1.Checkpoint {
	f.t.Helper()
	return testenv.Must(f.client.ListCheckpoints(f.t.Context(), &executorv1.ListCheckpointsRequest{WorkspaceId: task}))(f.t).GetCheckpoints()
}

func (f *fixture) ids() string {
	var all []string
	for _, c := range f.list() {
		all = append(all, c.GetId())
	}
	return strings.Join(all, " ")
}

func (f *fixture) tryRewind(req *executorv1.RewindRequest) (result *executorv1.Rewound, _ error) {
	req.Operation, req.WorkspaceId, req.LeaseId = cmp.Or(req.GetOperation(), newOp()), task, cmp.Or(req.GetLeaseId(), "lease")
	f.notes = ""
	stream, err := f.client.Rewind(f.t.Context(), req)
	err = receive(stream, err, func(m *executorv1.RewindResponse) {
		f.observe(m.GetProgress())
		result = m.GetResult()
	})
	return result, err
}

func (f *fixture) rewind(id string) *executorv1.Rewound {
	f.t.Helper()
	return testenv.Must(f.tryRewind(&executorv1.RewindRequest{CheckpointId: id}))(f.t)
}

// operate runs work as an operation.
func (f *fixture) operate(work func(context.Context, *operation.Op)) {
	f.t.Helper()
	f.notes, f.discard = "", nil
	check(f.t, operation.Serve(f.t.Context(), f.server.host.Operations, newOp(),
		func(ctx context.Context, op *operation.Op) (*executorv1.TurnResult, error) {
			work(ctx, op)
			return new(executorv1.TurnResult), nil
		},
		func(progress *hostv1.Progress, _ *executorv1.TurnResult) error {
			f.observe(progress)
			return nil
		}))
}

// turn runs a turn whose agent asks for each command.
func (f *fixture) turn(commands ...string) {
	f.t.Helper()
	f.turns++
	f.operate(func(ctx context.Context, op *operation.Op) {
		t := f.server.BeginTurn(op, task, f.turns)
		defer t.End(ctx)
		for _, command := range commands {
			t.BeforeCommand(ctx, command)
			if out, err := tryScript(f.dir, command); err != nil {
				f.t.Errorf("%s: %v\n%s", command, err, out)
			}
		}
	})
}

func tryScript(dir, script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, testenv.Env().With("GIT_OPTIONAL_LOCKS=0", "GIT_EDITOR=true")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// describeGit prints all that git knows of a worktree. Only a diff shows an intent to add.
const describeGit = `git symbolic-ref -q HEAD || echo detached
git rev-parse -q --verify HEAD || echo unborn
git rev-parse -q --verify refs/heads/work || echo no branch
git ls-files --stage -v
git diff-index --cached --ita-invisible-in-index --name-only $(git hash-object -t tree /dev/null)
cd "$(git rev-parse --git-dir)"
grep -rs '' MERGE_HEAD MERGE_MSG CHERRY_PICK_HEAD REBASE_HEAD rebase-merge sequencer | sort`

// picture returns a worktree's files, and under the name ".git" what git knows of it.
func picture(t tester, dir string) treetest.Listing {
	t.Helper()
	listing := treetest.List(t, dir, ".git")
	out, err := tryScript(dir, describeGit)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for line := range strings.Lines(out) {
		listing[".git: "+line] = "so"
	}
	return listing
}

// wantPicture also has git check that the repository has every object.
func wantPicture(t tester, when, dir string, want treetest.Listing) {
	t.Helper()
	treetest.Equal(t, when, picture(t, dir), want)
	if out, err := tryScript(dir, "git fsck --no-dangling"); err != nil {
		t.Fatalf("%s, git fsck: %v\n%s", when, err, out)
	}
}

// prune deletes every object that no ref needs.
const prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
