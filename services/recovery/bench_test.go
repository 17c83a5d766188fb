package recovery

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/api"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

var redGate = &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_FAILED, ExitCode: 1}

// batch times 64 pieces of work, all at once.
func batch(b *testing.B, work func() error) time.Duration {
	began := time.Now()
	var group errgroup.Group
	for range 64 {
		group.Go(work)
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return time.Since(began)
}

func nineSteps(ctx dbos.Context, _ string) (n int, err error) {
	for i := 0; i < 9 && err == nil; i++ {
		n, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return i, nil })
	}
	return n, err
}

// bareDBOS is on a database with the same settings as recovery's own.
func bareDBOS(b *testing.B, config database.Config) func() error {
	settings := dbos.Config{AppName: "bare", Logger: config.Log, DatabaseURL: config.URL}
	if config.URL == "" {
		settings.SQLiteSystemDB = databases.Open(b, config).DB
	}
	engine := testenv.Must(dbos.NewContext(context.Background(), settings))(b)
	dbos.RegisterWorkflow(engine, nineSteps)
	if err := dbos.Launch(engine); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = dbos.Shutdown(engine, time.Second) })
	return func() error {
		handle, err := dbos.RunWorkflow(engine, nineSteps, "")
		if err == nil {
			_, err = handle.GetResult()
		}
		return err
	}
}

// BenchmarkSagas starts runs over gRPC, and watches each to a fix.
func BenchmarkSagas(b *testing.B) {
	databases.Each(b, store.Migrations, func(b *testing.B, config database.Config) {
		process := testenv.Must(service.Open(b.Context(), b.TempDir(), service.Config{DB: config.URL}, config.Log, instantExecutor, Definition))(b)
		defer process.Background(b.Context())() //nolint:errcheck // The figures are in.
		client, command := pb.NewRecoveryServiceClient(process.Conn()), &commonv1.Command{Line: "true"}
		saga := func() error {
			started, err := client.StartRun(b.Context(), &pb.StartRunRequest{
				TaskId: ids.New(), Failure: &pb.Failure{GateResult: redGate}, Target: &pb.Target{Directory: "/work", Gate: command},
				Policy: &pb.Policy{AutoConfirm: true, Fixer: &pb.Worker{Kind: &pb.Worker_Command{Command: command}}},
			})
			if err != nil {
				return err
			}
			var last *pb.Run
			for resp, err := range rpc.Messages(client.WatchRun(b.Context(), &pb.WatchRunRequest{RunId: started.GetRun().GetAttemptId(), AfterSequence: math.MaxInt64})) {
				if last = resp.GetRun(); err != nil {
					return err
				}
			}
			if !run.Fixed(last) {
				return fmt.Errorf("the run ended with %v", last.GetEnding())
			}
			return nil
		}
		bare := bareDBOS(b, config)
		var ours, theirs time.Duration
		for b.Loop() {
			theirs += batch(b, bare)
			ours += batch(b, saga)
		}
		b.ReportMetric(float64(64*b.N)/ours.Seconds(), "sagas/s")
		b.ReportMetric(float64(64*b.N)/theirs.Seconds(), "bare/s")
		b.ReportMetric(float64(theirs)/float64(ours), "x-bare-rate")
	})
}

// BenchmarkListActiveRuns lists 20 open runs beside 100,000 finished ones, and beside 100.
func BenchmarkListActiveRuns(b *testing.B) {
	databases.Each(b, store.Migrations, func(b *testing.B, config database.Config) {
		lister := func(finished int) func() time.Duration {
			config.Service, config.Dir = fmt.Sprint("with", finished), b.TempDir()
			db := databases.Open(b, config)
			server := &api.Server{Store: store.New(db)}
			for range 20 {
				_, _, err := server.Store.Add(b.Context(), "", &pb.Run{AttemptId: ids.New(), TaskId: ids.New(), State: run.Awaiting})
				testenv.Must(0, err)(b)
			}
			testenv.Must(db.ExecContext(b.Context(), fmt.Sprintf(`
				WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
				INSERT INTO runs (id, task_id, state, is_open, created_at, event_count, record)
				SELECT 'done' || n, 'task' || n, 'recovered', FALSE, n, 0, (SELECT min(record) FROM runs) FROM numbers; ANALYZE`, finished)))(b)
			return func() time.Duration {
				began := time.Now()
				if n := testenv.Must(server.ListActiveRuns(b.Context(), &pb.ListActiveRunsRequest{}))(b).GetCount(); n != 20 {
					b.Fatalf("it lists %d", n)
				}
				return time.Since(began)
			}
		}
		withFew, withMany := lister(100), lister(100_000)
		var few, many time.Duration
		for b.Loop() {
			few += withFew()
			many += withMany()
		}
		b.ReportMetric(float64(many)/float64(b.N), "ns/op")
		b.ReportMetric(float64(many)/float64(few), "x-with-100")
	})
}
