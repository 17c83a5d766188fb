// Package durable runs workflows on DBOS, and keeps its sharp edges in one place.
package durable

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // Its dialect.

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/database"
)

// version is the version of the stored workflows. DBOS's default is a hash of
// the binary, with which an upgrade would ignore every waiting workflow. When
// the order of a workflow's steps changes, use dbos.Patch and keep this.
const version = "1"

const (
	shutdownGrace = 5 * time.Second
	// keepFinished is far longer than any call could take that still means to start a workflow.
	keepFinished = 24 * time.Hour
)

// Engine runs one service's workflows, on the service's own database.
type Engine struct {
	DB *database.DB

	service   string
	log       *slog.Logger
	workflows []func(*life)
	life      atomic.Pointer[life]
	// unbegun is set when some stored work may have no workflow.
	unbegun       atomic.Bool
	strandedAfter time.Duration

	open   context.Context
	stop   context.CancelFunc
	chores sync.WaitGroup
}

// life is one stretch as a replica. One that has been taken for dead begins
// another, under a new name, so that nothing of the old one can pass for it.
type life struct {
	dbos dbos.Context
	// replica is empty on SQLite.
	replica string
	hands   *hands
}

// Open opens a service's database, and prepares an engine on it.
func Open(ctx context.Context, config database.Config) (_ *Engine, err error) {
	// These override the version, and can point DBOS at its vendor. A user who
	// has them set means them for an application of their own.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DBOS__") {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	e := &Engine{service: config.Service, log: config.Log, strandedAfter: strandedAfter}
	if e.DB, err = database.Open(ctx, config); err != nil {
		return nil, err
	}
	e.open, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	return e, nil
}

// Hooks are what an engine needs of its service.
type Hooks struct {
	// Resume starts the work that a crash may have left stored but not yet begun.
	Resume func(context.Context) error
	// Ready is told whether the database answers.
	Ready func(bool)
}

// Launch resumes the workflows that are pending. Register them all first.
func (e *Engine) Launch(ctx context.Context, hooks Hooks) error {
	if server := e.DB.Server; server == nil {
		if err := e.beginLife(ctx); err != nil {
			return err
		}
	} else {
		// DBOS has migrations of its own, and takes no lock for them.
		if err := server.Exclusively(ctx, func() error { return e.beginLife(ctx) }); err != nil {
			return err
		}
		r := &replica{Engine: e, ready: hooks.Ready}
		e.Every(beatEvery, "heartbeat", r.beat)
		e.Every(beatEvery, "takeover", r.takeOver)
	}
	e.Every(time.Hour, "forgetting finished workflows", e.forgetFinished)
	e.Every(time.Second, "beginning stored work", func(ctx context.Context) (err error) {
		if e.unbegun.Swap(false) {
			if err = hooks.Resume(ctx); err != nil {
				e.unbegun.Store(true)
			}
		}
		return err
	})
	return hooks.Resume(ctx)
}

func (e *Engine) beginLife(ctx context.Context) (err error) {
	l := &life{hands: newHands()}
	config := dbos.Config{AppName: "recoup-" + e.service, ApplicationVersion: version, Logger: e.log.With("component", "dbos")}
	if server := e.DB.Server; server == nil {
		config.SQLiteSystemDB = e.DB.DB
	} else {
		machine, _ := os.Hostname()
		l.replica = machine + "-" + ids.New()
		config.SystemDBPool, config.DatabaseSchema, config.ExecutorID = server.Workflows, server.Schema, l.replica
		config.SkipMigrations = e.life.Load() != nil
	}
	// The context must not be cancellable: that would mark workflows cancelled
	// for good, where Shutdown leaves them to resume.
	if l.dbos, err = dbos.NewContext(context.Background(), config); err != nil {
		return err
	}
	for _, register := range e.workflows {
		register(l)
	}
	if l.replica != "" {
		if err := e.DB.Server.Join(ctx, l.replica); err != nil {
			return errors.Join(err, dbos.Shutdown(l.dbos, shutdownGrace))
		}
	}
	// A resumed workflow may start another before Launch has returned.
	old := e.life.Swap(l)
	if err = dbos.Launch(l.dbos); err != nil && old != nil {
		e.life.Store(old)
		return errors.Join(err, dbos.Shutdown(l.dbos, shutdownGrace))
	}
	return err
}

// Every runs a chore now, and again after each pause, until the engine closes.
func (e *Engine) Every(pause time.Duration, name string, chore func(context.Context) error) {
	e.chores.Go(func() {
		for failing := false; e.open.Err() == nil; {
			err := chore(e.open)
			if err != nil && !failing && e.open.Err() == nil {
				e.log.Warn("a chore failed and will be tried again", "chore", name, "error", err)
			}
			failing = err != nil
			select {
			case <-time.After(pause):
			case <-e.open.Done():
			}
		}
	})
}

// client returns DBOS for calls that ctx can end. It retries each for as long as the database is gone.
func (e *Engine) client(ctx context.Context) (dbos.Context, context.CancelFunc) {
	client, cancel := dbos.WithTimeout(e.life.Load().dbos, time.Minute)
	stop := context.AfterFunc(ctx, cancel)
	return client, func() {
		stop()
		cancel()
	}
}

func (e *Engine) forgetFinished(ctx context.Context) error {
	client, cancel := e.client(ctx)
	defer cancel()
	for {
		old, err := dbos.ListWorkflows(client, dbos.WithFilterStatus(dbos.WorkflowStatusSuccess), dbos.WithFilterCompletedBefore(time.Now().Add(-keepFinished)),
			dbos.WithFilterLimit(500), dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
		if len(old) == 0 {
			return err
		}
		var names []string
		for _, w := range old {
			names = append(names, w.ID)
		}
		if err := dbos.DeleteWorkflows(client, names); err != nil {
			return err
		}
	}
}

// Close interrupts the running workflows, and leaves them to the next start or to another replica.
func (e *Engine) Close() (err error) {
	e.stop()
	e.chores.Wait()
	if l := e.life.Load(); l != nil {
		if err = dbos.Shutdown(l.dbos, shutdownGrace); l.replica != "" {
			ctx, cancel := context.WithTimeout(context.Background(), beatLimit)
			defer cancel()
			_ = e.DB.Server.Leave(ctx, l.replica) // Else its silence says the same, a little later.
		}
	}
	return errors.Join(err, e.DB.Close())
}
