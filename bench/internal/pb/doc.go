// Package pb is the workload as protobuf messages. The generated code is checked
// in, so protoc is needed only after a change to workload.proto.
package pb

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size workload.proto
