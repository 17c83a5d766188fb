package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/recoup/recoup/internal/apierr"
)

// Explain gives an error its reason if the server is out of reach, or has refused a caller's text.
func Explain(err *error) {
	refusal, refused := errors.AsType[*pgconn.PgError](*err)
	switch {
	case *err == nil:
	case refused && refusal.Code == "22021":
		*err = apierr.Invalid("an id or a name holds a NUL byte")
	case refused && isPassing(refusal.Code), !refused && isOutage(*err):
		*err = apierr.New(apierr.DatabaseDown, "the database does not answer; try again (%v)", *err)
	}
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
