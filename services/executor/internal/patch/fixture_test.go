package patch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/store"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

// envSecret is the value of a secret-named variable in every operation.
const envSecret = "correct-horse-battery"

// fixture is a server, with a client that reaches it over gRPC.
type fixture struct {
	t      testing.TB
	home   string
	server *Server
	client executorv1.PatchServiceClient
	stop   func()
	notes  []string
	// beforeFix, if set, takes the place of a checkpoint.
	beforeFix func(dir string) error
}

func start(t testing.TB) *fixture { return startIn(t, testenv.Dir(t)) }

func startIn(t testing.TB, home string) *fixture {
	t.Helper()
	testenv.Need(t, "git")
	f := &fixture{t: t, home: home}
	f.open()
	t.Cleanup(func() { f.stop() })
	return f
}

func (f *fixture) open() {
	h, err := host.Open(filepath.Join(f.home, "host"), host.Settings{}, slog.Default())
	check(f.t, err)
	env := &commonv1.Environment{}
	for _, entry := range testenv.Env().With("DEPLOY_TOKEN=" + envSecret) {
		env.Variables = append(env.Variables, []byte(entry))
	}
	_, err = h.PutEnvironment(f.t.Context(), &hostv1.PutEnvironmentRequest{EnvironmentId: "test", Environment: env})
	check(f.t, err)
	leases, err := lease.Open(filepath.Join(f.home, "leases"), 0)
	check(f.t, err)
	st, err := store.Open(filepath.Join(f.home, "patch"))
	check(f.t, err)
	f.server, err = Open(st, h, leases, f, f.home)
	check(f.t, err)
	st.StartSweeping(f.server)
	// Whether or not the first sweep has ended, a test can count on one.
	_ = st.Sweep(f.t.Context(), time.Now())

	listener, rpc := bufconn.Listen(1<<20), grpc.NewServer()
	executorv1.RegisterPatchServiceServer(rpc, f.server)
	go func() { _ = rpc.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	check(f.t, err)
	f.client = executorv1.NewPatchServiceClient(conn)
	f.stop = func() {
		rpc.Stop()
		check(f.t, errors.Join(conn.Close(), h.Close()))
		f.server.Close()
		st.Close()
	}
}

// BeforeFix implements Checkpoints.
func (f *fixture) BeforeFix(_ context.Context, _ environ.Env, dir string) error {
	if f.beforeFix == nil {
		return nil
	}
	return f.beforeFix(dir)
}

func (f *fixture) restart() {
	f.stop()
	f.open()
}

func check(t treetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantRefusal(t testing.TB, err error, reason commonv1.ErrorReason, mention string) {
	t.Helper()
	if !apierr.Is(err, reason) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want %v that mentions %q", err, reason, mention)
	}
}

func wantEqual[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// plainDir returns a directory with no repository that holds what the script made.
func plainDir(t testing.TB, script string) string {
	t.Helper()
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir project; cd project\n"+script)
	return filepath.Join(dir, "project")
}

func newOp() *hostv1.Operation {
	return &hostv1.Operation{Owner: "test", Name: ids.New(), EnvironmentId: "test"}
}

type response[R any] interface {
	GetProgress() *hostv1.Progress
	GetResult() R
}

func await[M response[R], R any](f *fixture, stream interface{ Recv() (M, error) }, err error) (result R, _ error) {
	for err == nil {
		var m M
		if m, err = stream.Recv(); err == nil {
			result = m.GetResult()
			for _, activity := range m.GetProgress().GetActivities() {
				f.notes = append(f.notes, activity.GetNote())
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return result, err
}

func (f *fixture) trySnapshot(id, dir string) (*executorv1.Snapshot, error) {
	stream, err := f.client.TakeSnapshot(f.t.Context(), &executorv1.TakeSnapshotRequest{Operation: newOp(), SnapshotId: id, Directory: dir})
	return await[*executorv1.TakeSnapshotResponse](f, stream, err)
}

func (f *fixture) snapshot(dir string) *executorv1.Snapshot {
	f.t.Helper()
	snap, err := f.trySnapshot(ids.New(), dir)
	check(f.t, err)
	return snap
}

func (f *fixture) tryRestore(op *hostv1.Operation, id string) (*executorv1.Snapshot, error) {
	stream, err := f.client.RestoreSnapshot(f.t.Context(), &executorv1.RestoreSnapshotRequest{Operation: op, SnapshotId: id})
	return await[*executorv1.RestoreSnapshotResponse](f, stream, err)
}

func (f *fixture) restore(snap *executorv1.Snapshot) *executorv1.Snapshot {
	f.t.Helper()
	before, err := f.tryRestore(newOp(), snap.GetId())
	check(f.t, err)
	return before
}

// scratch copies the tree that holds dir, always under the same id.
func (f *fixture) scratch(dir string) string {
	f.t.Helper()
	stream, err := f.client.CreateScratch(f.t.Context(), &executorv1.CreateScratchRequest{Operation: newOp(), ScratchId: "s", Directory: dir})
	made, err := await[*executorv1.CreateScratchResponse](f, stream, err)
	check(f.t, err)
	return made.GetRoot()
}

func (f *fixture) tryCapture(id string) (*commonv1.Patch, error) {
	stream, err := f.client.CapturePatch(f.t.Context(), &executorv1.CapturePatchRequest{Operation: newOp(), ScratchId: "s", PatchId: id})
	return await[*executorv1.CapturePatchResponse](f, stream, err)
}

func (f *fixture) capture() *commonv1.Patch {
	f.t.Helper()
	p, err := f.tryCapture(ids.New())
	check(f.t, err)
	return p
}

// fix returns the patch that a script makes in a new copy of dir.
func (f *fixture) fix(dir, script string) *commonv1.Patch {
	f.t.Helper()
	testenv.Sh(f.t, f.scratch(dir), script)
	return f.capture()
}

func (f *fixture) read(p *commonv1.Patch) []byte {
	f.t.Helper()
	stream, err := f.client.ReadPatch(f.t.Context(), &executorv1.ReadPatchRequest{PatchId: p.GetId()})
	check(f.t, err)
	var whole bytes.Buffer
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return whole.Bytes()
		}
		check(f.t, err)
		whole.Write(piece.GetDiff())
	}
}

func (f *fixture) freeze(id string, paths ...string) (thaw func()) {
	f.t.Helper()
	_, err := f.server.leases.Acquire(f.t.Context(), lease.Request{ID: id, Kind: executorv1.LeaseKind_LEASE_KIND_FREEZE, Paths: paths})
	check(f.t, err)
	return func() { check(f.t, f.server.leases.Release(f.t.Context(), id)) }
}

func (f *fixture) applyUnder(leaseID string, p *commonv1.Patch) error {
	_, err := f.client.ApplyPatch(f.t.Context(), &executorv1.ApplyPatchRequest{PatchId: p.GetId(), LeaseId: leaseID})
	return err
}

func (f *fixture) apply(p *commonv1.Patch) error {
	defer f.freeze("run", p.GetRoot())()
	return f.applyUnder("run", p)
}

func (f *fixture) revert(p *commonv1.Patch, skipConflicts bool) (*executorv1.RevertPatchResponse, error) {
	return f.client.RevertPatch(f.t.Context(), &executorv1.RevertPatchRequest{PatchId: p.GetId(), SkipConflicts: skipConflicts})
}

// summary writes a patch's changes as "modified a +space, added b +secret".
func summary(p *commonv1.Patch) string {
	var items []string
	for _, c := range p.GetChanges() {
		item := fmt.Sprintf("%s %s", enum.Name(c.GetKind()), c.GetPath())
		if c.GetWhitespaceOnly() {
			item += " +space"
		}
		if c.GetAddsSecret() {
			item += " +secret"
		}
		if c.GetThroughLink() {
			item += " +link"
		}
		items = append(items, item)
	}
	return strings.Join(items, ", ")
}
