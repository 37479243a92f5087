/* Preloaded into Hadoop's JVMs. The shuffle service and a job's master listen on every address,
   and have no setting for that, so this turns their wildcard into 127.0.0.1. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t size) {
    struct sockaddr_in address;
    if (given.__sockaddr__->sa_family != AF_INET) return syscall(SYS_bind, fd, given.__sockaddr__, size);
    address = *given.__sockaddr_in__;
    if (address.sin_addr.s_addr == htonl(INADDR_ANY)) address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return syscall(SYS_bind, fd, &address, sizeof address);
}
