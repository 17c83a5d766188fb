package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// callEmpty calls a method of any kind with an empty request, and returns the first error.
func callEmpty(t *testing.T, conn *grpc.ClientConn, method string) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream := testenv.Must(conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method))(t)
	_ = stream.SendMsg(&emptypb.Empty{}) // The refusal comes with the reply.
	return stream.RecvMsg(&emptypb.Empty{})
}

func TestEveryMethodIsGuarded(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = u.env.With("RECOUP_TOKEN=write-token", "RECOUP_READ_TOKEN=read-token")
	s := u.serve("recoup", "serve")
	stranger, reader, writer := u.dialTCP(s.address, ""), u.dialTCP(s.address, "read-token"), u.dialTCP(s.address, "write-token")
	reflection := testenv.Must(grpc_reflection_v1.NewServerReflectionClient(reader).ServerReflectionInfo(t.Context()))(t)
	listed := testenv.Must(reflection.Recv, reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))(t)

	// The server goes by the contract's option. Going by names here catches one that is wrong.
	reads := regexp.MustCompile(`^/grpc\.|/(Get|List|Watch|Read|Diff|Find|Check|Inspect|Compare|Measure|ExportWork$|SendBundle$)[^/]*$`)
	mutations := 0
	for _, service := range testenv.Must(listed())(t).GetListServicesResponse().GetService() {
		methods := testenv.Must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName())))(t).(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			method := fmt.Sprintf("/%s/%s", service.GetName(), methods.Get(i).Name())
			if err := callEmpty(t, stranger, method); apierr.Is(err, apierr.Unauthenticated) == strings.HasPrefix(method, "/grpc.health.") {
				t.Errorf("%s with no credentials: %v", method, err)
			}
			if reads.MatchString(method) {
				continue
			}
			if err := callEmpty(t, reader, method); !apierr.Is(err, apierr.Forbidden) {
				t.Errorf("%s with the read token: %v", method, err)
			}
			_ = callEmpty(t, writer, method) // Most refuse an empty request, which is logged too.
			logged := regexp.MustCompile(fmt.Sprintf(`"%s","grpc.method":"%s".*"caller":"token"`, service.GetName(), methods.Get(i).Name()))
			testenv.Eventually(t, method+" is logged with its caller", func() bool { return logged.MatchString(s.stderr.String()) })
			mutations++
		}
	}
	if mutations < 30 {
		t.Errorf("the walk found only %d mutations", mutations)
	}
}

func TestASharedHostKeepsToItsRoots(t *testing.T) {
	t.Parallel()
	u, outside := newUser(t, "mkdir inside"), testenv.Repo(t, "")
	u.sh("ln -s " + outside + " link")
	u.env = u.env.With("RECOUP_TOKEN=write-token")
	s := u.serve("recoup", "serve", "--roots", u.repo)
	commands := executorv1.NewCommandServiceClient(u.dialTCP(s.address, "write-token"))
	for dir, allowed := range map[string]bool{u.repo + "/inside": true, outside: false, u.repo + "/link": false, u.repo + "/..": false, u.repo + "-two": false, "inside": false} {
		_, err := hostclient.Follow(t.Context(), commands.RunCommand, &executorv1.RunCommandRequest{
			Operation: &hostv1.Operation{Owner: "me", Name: fmt.Sprint("in", len(dir))}, Directory: dir, Command: &commonv1.Command{Line: "true"},
		}, hostclient.Ignore)
		if allowed && err != nil || !allowed && !apierr.Is(err, apierr.Forbidden) {
			t.Errorf("a command in %s: %v", dir, err)
		}
	}
	for _, source := range [][]string{{"--repo", outside}, {"--repo", "file://" + outside}, {"--folder", u.repo + "/link"}} {
		wantFailure(t, u.recoup(1, append([]string{"run", "say hi", "--agent", "cmd:testagent", "--json", "--server", s.address}, source...)...).task(), apierr.Generic, "outside this host's roots")
	}
}
