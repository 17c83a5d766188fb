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
// the binary, with which an upgrade would ignore every waiting workflow.
const version = "2"

const shutdownGrace = 5 * time.Second

// Engine runs one service's workflows, on the service's own database.
type Engine struct {
	DB *database.DB

	service   string
	log       *slog.Logger
	workflows []func(*incarnation)
	current   atomic.Pointer[incarnation]
	// needsResume is set when some stored work may have no workflow.
	needsResume   atomic.Bool
	strandedAfter time.Duration

	open   context.Context
	stop   context.CancelFunc
	chores sync.WaitGroup
}

// incarnation is one stretch as a replica. One that has been taken for dead begins
// another, under a new name, so that nothing of the old one can pass for it.
type incarnation struct {
	dbos dbos.Context
	// replica is empty on SQLite.
	replica string
	active  *activeWorkflows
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

// Log returns the service's logger.
func (e *Engine) Log() *slog.Logger { return e.log }

// Hooks are what an engine needs of its service.
type Hooks struct {
	// Upgrade runs at each start, before any workflow and in one replica at a time. It moves the
	// progress of what version 1 left unfinished into the service's records.
	Upgrade func(context.Context, []Version1) error
	// Resume starts a workflow for all the work that the service's records say is unfinished.
	Resume func(context.Context) error
	// Ready is told whether the database answers.
	Ready func(bool)
}

// Launch resumes the workflows that are pending. Register them all first.
func (e *Engine) Launch(ctx context.Context, hooks Hooks) error {
	begin := func() error {
		if err := e.beginIncarnation(ctx); err != nil {
			return err
		}
		return e.upgrade(ctx, hooks.Upgrade)
	}
	if server := e.DB.Server; server == nil {
		if err := begin(); err != nil {
			return err
		}
	} else {
		// DBOS has migrations of its own, and takes no lock for them.
		if err := server.Exclusively(ctx, begin); err != nil {
			return err
		}
		if err := e.launchReplica(ctx, hooks.Ready); err != nil {
			return err
		}
	}
	e.Every(time.Hour, "forgetting finished workflows", e.forgetFinished)
	e.Every(5*time.Second, "restarting failed workflows", e.restartFailed)
	e.Every(time.Second, "beginning stored work", func(ctx context.Context) error {
		if !e.needsResume.Swap(false) {
			return nil
		}
		err := hooks.Resume(ctx)
		if err != nil {
			e.needsResume.Store(true)
		}
		return err
	})
	return hooks.Resume(ctx)
}

func (e *Engine) beginIncarnation(ctx context.Context) (err error) {
	in := &incarnation{active: newActiveWorkflows()}
	config := dbos.Config{AppName: "recoup-" + e.service, ApplicationVersion: version, Logger: e.log.With("component", "dbos")}
	if server := e.DB.Server; server == nil {
		config.SQLiteSystemDB = e.DB.DB
	} else {
		machine, _ := os.Hostname()
		in.replica = machine + "-" + ids.New()
		config.SystemDBPool, config.DatabaseSchema, config.ExecutorID = server.Workflows, server.Schema, in.replica
		config.SkipMigrations = e.current.Load() != nil
	}
	// The context must not be cancellable: that would mark workflows cancelled
	// for good, where Shutdown leaves them to resume.
	if in.dbos, err = dbos.NewContext(context.Background(), config); err != nil {
		return err
	}
	for _, register := range e.workflows {
		register(in)
	}
	if in.replica != "" {
		if err := e.DB.Server.Join(ctx, in.replica); err != nil {
			return errors.Join(err, dbos.Shutdown(in.dbos, shutdownGrace))
		}
	}
	// A resumed workflow may start another before Launch has returned.
	old := e.current.Swap(in)
	if err = dbos.Launch(in.dbos); err != nil && old != nil {
		e.current.Store(old)
		return errors.Join(err, dbos.Shutdown(in.dbos, shutdownGrace))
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
	client, cancel := dbos.WithTimeout(e.current.Load().dbos, time.Minute)
	stop := context.AfterFunc(ctx, cancel)
	return client, func() {
		stop()
		cancel()
	}
}

// Close interrupts the running workflows, and leaves them to the next start or to another replica.
func (e *Engine) Close() (err error) {
	e.stop()
	e.chores.Wait()
	if in := e.current.Load(); in != nil {
		err = dbos.Shutdown(in.dbos, shutdownGrace)
		if in.replica != "" {
			ctx, cancel := context.WithTimeout(context.Background(), beatLimit)
			defer cancel()
			// Ignore the error: the others then remove this replica once its heartbeat has stopped.
			_ = e.DB.Server.Leave(ctx, in.replica)
		}
	}
	return errors.Join(err, e.DB.Close())
}
