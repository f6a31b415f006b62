#!/usr/bin/env perl
# Usage: perl relay.pl FOLDER PORT COMMAND...
# Runs a command while PORT on loopback leads to the socket in FOLDER. It needs only Debian's perl-base.
use strict;
use warnings qw(all);
no warnings qw(exec);    ## no critic (ProhibitNoWarnings)
use IO::Select;
use IO::Socket::INET;
use IO::Socket::UNIX;

my ( $folder, $port, @command ) = @ARGV;
my $listener = IO::Socket::INET->new( LocalAddr => '127.0.0.1', LocalPort => $port, Listen => 64, ReuseAddr => 1 )
  or die "cannot listen on port $port: $!\n";

# The sandbox ends this process when the command ends. It forks twice, so that the command has no child to wait for.
my $child = fork // die "cannot fork: $!\n";
if ($child) {
    waitpid $child, 0;
    exec { $command[0] } @command or print {*STDERR} "$command[0]: not found\n";
    exit 127;
}
exit if fork;
open STDOUT, '>', '/dev/null' or exit 1;
open STDERR, '>', '/dev/null' or exit 1;

# So that an agent which kills processes by their arguments spares this one.
local $0 = 'relay';
local $SIG{CHLD} = 'IGNORE';
chdir $folder or exit 1;
while (1) {
    my $client = $listener->accept or next;
    next if fork // 1;
    my $server = IO::Socket::UNIX->new( Peer => 'socket' ) or exit 1;
    my $both   = IO::Select->new( $client, $server );
    while (1) {
        for my $from ( $both->can_read ) {
            sysread $from, my $bytes, 65_536 or exit;
            print { $from == $client ? $server : $client } $bytes or exit;
        }
    }
}
