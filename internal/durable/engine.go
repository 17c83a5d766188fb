// Package durable runs workflows on DBOS, and keeps its sharp edges in one place.
package durable

import (
	"context"
	"database/sql"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // DBOS's driver.
)

// version is the version of the stored workflows. DBOS's default is a hash of
// the binary, with which an upgrade would ignore every waiting workflow. When
// the order of a workflow's steps changes, use dbos.Patch and keep this.
const version = "1"

const shutdownGrace = 5 * time.Second

// Engine runs one service's workflows.
type Engine struct {
	dbos dbos.Context
	log  *slog.Logger
}

// Open prepares an engine on the service's own database.
func Open(service string, db *sql.DB, log *slog.Logger) (*Engine, error) {
	// These override the version, and can point DBOS at its vendor. A user who
	// has them set means them for an application of their own.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DBOS__") {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	// The context must not be cancellable: that would mark workflows cancelled
	// for good, where Shutdown leaves them to resume.
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{
		AppName:            "recoup-" + service,
		ApplicationVersion: version,
		SQLiteSystemDB:     db,
		Logger:             log.With("component", "dbos"),
	})
	return &Engine{dbos: ctx, log: log}, err
}

// Launch resumes the workflows that are pending. Register them all first.
func (e *Engine) Launch() error { return dbos.Launch(e.dbos) }

// Close interrupts the running workflows and leaves them pending.
func (e *Engine) Close() error { return dbos.Shutdown(e.dbos, shutdownGrace) }

// Workflow starts runs of one function. Its input is stored, so it should hold
// ids, never secrets or large values.
type Workflow[I any] struct {
	engine *Engine
	name   instance
	run    dbos.Workflow[envelope[I], struct{}]
}

type envelope[I any] struct {
	Traceparent string `json:"traceparent"`
	Input       I      `json:"input"`
}

// instance tells workflows apart. DBOS goes by the function's name, which is
// the same closure for all of them here.
type instance string

func (i instance) ConfigName() string { return string(i) }

// Register makes a function a workflow under a name that must never change.
// Given the same step results, the function must take the same steps.
func Register[I any](e *Engine, name string, body func(*Flow, I)) *Workflow[I] {
	w := &Workflow[I]{engine: e, name: instance(name)}
	w.run = func(ctx dbos.Context, in envelope[I]) (struct{}, error) {
		f := &Flow{ctx: ctx, traceparent: in.Traceparent, log: e.log}
		body(f, in.Input)
		return struct{}{}, f.interrupted
	}
	// Every start of the process counts as a recovery attempt, so there is no cap.
	dbos.RegisterWorkflow(e.dbos, w.run, dbos.WithWorkflowName(name), dbos.WithInstance(w.name), dbos.WithMaxRecoveryAttempts(-1))
	return w
}

// Start begins the workflow that has this id, unless it has begun. It takes no
// context, because the end of a request must not cancel the work.
func (w *Workflow[I]) Start(id, traceparent string, input I) error {
	_, err := dbos.RunWorkflow(w.engine.dbos, w.run, envelope[I]{traceparent, input},
		dbos.WithWorkflowID(string(w.name)+"/"+id), dbos.WithRunInstance(w.name))
	return err
}
