package e2e

import (
	"context"
	"encoding/hex"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/testenv"
)

// collector is an OTLP endpoint.
type collector struct {
	collectorv1.UnimplementedTraceServiceServer
	mu sync.Mutex
	// traces holds "service: span" by trace id.
	traces map[string][]string
	// raw is all that was sent.
	raw []byte
}

func (c *collector) Export(_ context.Context, req *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, req.String()...)
	for _, resource := range req.GetResourceSpans() {
		var service string
		for _, attribute := range resource.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				id := hex.EncodeToString(span.GetTraceId())
				c.traces[id] = append(c.traces[id], service+": "+span.GetName())
			}
		}
	}
	return &collectorv1.ExportTraceServiceResponse{}, nil
}

func collect(t *testing.T, u *user) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c, server := &collector{traces: map[string][]string{}}, grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(server.Stop)
	u.env = u.env.With("OTEL_EXPORTER_OTLP_ENDPOINT=http://"+listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	return c
}

func TestFourProcessesMakeOneTrace(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo 0 >answer")
	spans := collect(t, u)
	u.env = u.env.With("RECOUP_TOKEN=a-token-for-the-test", "RECOUP_ROOTS="+u.repo)
	executor, materializer := u.serve("recoup-executor"), u.serve("recoup-materializer")
	recovery := u.serve("recoup-recovery", "--executor", executor.address)
	launch := u.serve("recoup-launch", "--executor", executor.address, "--materializer", materializer.address, "--recovery", recovery.address)
	u.env = u.env.With("RECOUP_SERVER="+launch.address, "RECOUP_RECOVERY_SERVER="+recovery.address, "WANTED=42", "PRIVATE=mine")

	job := []string{"run", "write answer 41", "--agent", "cmd:testagent", "--env", "WANTED", "--json",
		"--gate", `test -z "$PRIVATE$RECOUP_TOKEN" && grep $WANTED answer`, "--with", "echo $WANTED >answer"}
	if refusal := u.recoup(1, append(job, "--yes")...).stderr.String(); !strings.Contains(refusal, "--allow-auto-confirm") {
		t.Errorf("--yes on a shared server: %s", refusal)
	}
	task := u.recoup(3, job...).task()

	// The trace and the run both outlast a restart.
	recovery.stop()
	recovery = u.serve("recoup", "serve", "recovery", "--listen", recovery.address, "--executor", executor.address)
	u.recoup(0, "recovery", "confirm", task.GetRunId())
	u.recoup(0, "task", "watch", task.GetId())
	wantFile(t, "42\n", task.GetWorkspacePath(), "answer")
	u.recoup(0, "recovery", "undo", task.GetRunId())

	for _, s := range []*server{launch, recovery, materializer, executor} {
		s.stop()
	}
	trace := spans.traces[strings.Split(task.GetTraceparent(), "-")[1]]
	for _, want := range []string{
		"recoup-launch: recoup.launch.v1.LaunchService/StartTask",
		"recoup-materializer: recoup.materializer.v1.MaterializerService/Materialize",
		"recoup-executor: recoup.executor.v1.SessionService/RunTurn",
		"recoup-executor: recoup.executor.v1.PatchService/ApplyPatch",
		"recoup-executor: recoup.executor.v1.PatchService/RevertPatch",
		"recoup-recovery: freeze", "recoup-recovery: snapshot", "recoup-recovery: apply", "recoup-recovery: thaw",
	} {
		if !slices.Contains(trace, want) {
			t.Errorf("the task's trace lacks %q: %q", want, trace)
		}
	}
	for other := range maps.Values(spans.traces) {
		if !slices.Equal(other, trace) && slices.ContainsFunc(other, func(span string) bool { return !strings.Contains(span, "/") }) {
			t.Errorf("a step is outside the task's trace: %q", other)
		}
	}
}

func TestGrpcurlListsAndCallsEveryService(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "grpcurl")
	u := newUser(t, "")
	u.env = u.env.With("RECOUP_TOKEN=write-token", "RECOUP_READ_TOKEN=read-token", "RECOUP_ROOTS="+u.repo)
	address := u.serve("recoup", "serve").address
	grpcurl := func(token, data string, args ...string) string {
		p := u.command("grpcurl", append([]string{"-plaintext", "-H", "authorization: Bearer " + token, "-d", data, address}, args...)...)
		_ = p.start().Wait() // The output says how it went.
		return p.stdout.String() + p.stderr.String()
	}

	operation := func(name string) string { return `"operation": {"owner": "me", "name": "` + name + `"}` }
	calls := map[string]struct{ method, data, want string }{
		"recoup.launch.v1.LaunchService":     {"GetTask", `{"task_id": "abc"}`, "ERROR_REASON_NOT_FOUND"},
		"recoup.recovery.v1.RecoveryService": {"StartRun", `{"failure": {"failure_class": "FAILURE_CLASS_SECRET_RISK"}}`, "BRANCH_ESCALATE_IMMEDIATELY"},
		"recoup.materializer.v1.MaterializerService": {
			"Materialize", `{` + operation("m") + `, "owner": {"task_id": "t1"}, "sources": [{"repository": "` + u.repo + `"}]}`, "recoup/task-t1",
		},
		"recoup.executor.v1.SessionService": {
			"RunTurn", `{` + operation("s") + `, "prompt": "say hi", "session": {"id": "s", "directory": "` + u.repo + `", "agent": {"name": "cmd:testagent"}}}`, `"reply": "hi\n"`,
		},
		"recoup.executor.v1.CommandService":      {"RunCommand", `{` + operation("c") + `, "directory": "` + u.repo + `", "command": {"line": "exit 5"}}`, `Code": 5`},
		"recoup.executor.v1.WorkspaceService":    {"AcquireLease", `{"lease_id": "l", "kind": "LEASE_KIND_TURN", "paths": ["` + u.repo + `"]}`, "LEASE_KIND_TURN"},
		"recoup.executor.v1.PatchService":        {"TakeSnapshot", `{` + operation("p") + `, "snapshot_id": "s1", "directory": "` + u.repo + `"}`, `"id": "s1"`},
		"recoup.executor.v1.CheckpointService":   {"DiffTurn", `{"workspace_id": "none", "turn": 1}`, "ERROR_REASON_NOT_FOUND"},
		"recoup.executor.v1.CacheService":        {"RepairRuntimeCache", `{"package_spec": "a@latest"}`, "InvalidArgument"},
		"recoup.launch.v1.TaskWorkspaceService":  {"ListTaskChanges", `{"task_id": "none"}`, "NotFound"},
		"recoup.launch.v1.TaskCheckpointService": {"ListTaskCheckpoints", `{"task_id": "none"}`, "NotFound"},
		"recoup.launch.v1.SpareService":          {"ListSpares", `{}`, "{}"},
		"recoup.materializer.v1.TransferService": {"ListTips", `{"destination": {"repository": "` + u.repo + `"}}`, "commits"},
		"recoup.materializer.v1.ForgeService":    {"ReadPullRequest", `{}`, "ERROR_REASON_INVALID_ARGUMENT"},
		"recoup.materializer.v1.MergeService":    {"FindBase", `{}`, "ERROR_REASON_INVALID_ARGUMENT"},
		"recoup.host.v1.HostService":             {"EndOperations", `{}`, "ERROR_REASON_INVALID_ARGUMENT"},
		"grpc.health.v1.Health":                  {"Check", `{"service": "recoup.launch.v1.LaunchService"}`, "SERVING"},
	}
	listed := slices.DeleteFunc(strings.Fields(u.command("grpcurl", "-plaintext", "-H", "authorization: Bearer read-token", address, "list").start().exits(0).stdout.String()),
		func(service string) bool { return strings.HasPrefix(service, "grpc.reflection.") })
	if want := slices.Sorted(maps.Keys(calls)); !slices.Equal(listed, want) {
		t.Errorf("reflection lists %q, want %q", listed, want)
	}
	for service, call := range calls {
		if got := grpcurl("write-token", call.data, service+"/"+call.method); !strings.Contains(got, call.want) {
			t.Errorf("%s/%s gave %s, want %s", service, call.method, got, call.want)
		}
	}
	if got := grpcurl("read-token", "{}", "recoup.launch.v1.LaunchService/StartTask"); !strings.Contains(got, "PermissionDenied") {
		t.Errorf("a mutation with the read token gave %s", got)
	}
	if got := grpcurl("wrong", "{}", "recoup.launch.v1.LaunchService/ListTasks"); !strings.Contains(got, "Unauthenticated") {
		t.Errorf("a wrong token gave %s", got)
	}
}
