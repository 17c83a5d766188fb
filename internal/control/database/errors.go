package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/recoup/recoup/internal/model/apierr"
)

// Explain gives an error its reason if the disk is full, or the server is out of reach or has refused a caller's text.
func Explain(err *error) {
	refusal, refused := errors.AsType[*pgconn.PgError](*err)
	switch {
	case *err == nil:
	case sqliteCode(*err) == sqlite3.SQLITE_FULL:
		*err = fmt.Errorf("writing to the database: %w", syscall.ENOSPC)
	case refused && refusal.Code == "22021":
		*err = apierr.Invalid("an id or a name holds a NUL byte")
	case refused && isPassing(refusal.Code), !refused && isOutage(*err):
		*err = apierr.New(apierr.DatabaseDown, "the database does not answer; try again (%v)", *err)
	}
}

// IsServers reports whether an error is a PostgreSQL server's refusal, or a fault on the way to it.
func IsServers(err error) bool {
	_, refused := errors.AsType[*pgconn.PgError](err)
	return refused || err != nil && isOutage(err)
}

// CannotWrite reports whether SQLite's disk is full, or failing.
func CannotWrite(err error) bool {
	return sqliteCode(err) == sqlite3.SQLITE_FULL || sqliteCode(err) == sqlite3.SQLITE_IOERR
}

// sqliteCode returns the primary result code, or 0 for an error that is not SQLite's.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// isPassing goes by the SQLSTATE: a broken connection, a rollback, a lack of
// resources, a shutdown, an idle transaction, or a primary that has become a standby.
func isPassing(code string) bool {
	return slices.ContainsFunc([]string{"08", "40", "53", "57", "25P03", "25006"}, func(class string) bool { return strings.HasPrefix(code, class) })
}

func isOutage(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	_, network := errors.AsType[*net.OpError](err)
	return !errors.Is(err, context.Canceled) && (network || pgconn.SafeToRetry(err) ||
		slices.ContainsFunc([]error{driver.ErrBadConn, io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed}, func(kind error) bool { return errors.Is(err, kind) }))
}
