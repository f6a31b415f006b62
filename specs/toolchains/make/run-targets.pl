#!/usr/bin/perl
# Usage: run-targets.pl build|first|all|traced MAKE_ARGUMENT... --tests TARGET...
# Only a Makefile knows how to run its tests, so every recipe runs. But a program is linked once for a tree, and then
# copied.
use strict;
use warnings;
use Cwd            qw(getcwd);
use File::Basename qw(dirname);
use List::Util     qw(first min);
use POSIX          ();
use lib dirname(__FILE__);
use Direct qw(read_file write_file output_of listing mark_trace sanitizer_options);

my ( $mode, @arguments ) = @ARGV;
my $tools   = dirname(__FILE__);
my $kept    = getcwd() . '/.pipeline/programs';
my $divide  = first { $arguments[$_] eq '--tests' } 0 .. $#arguments;
my @options = @arguments[ 0 .. $divide - 1 ];
my @targets = @arguments[ $divide + 1 .. $#arguments ];
local @ENV{qw(PIPELINE_PROGRAMS PIPELINE_LINKER PIPELINE_PATH PATH)} =
  ( $kept, "$tools/link-once.pl", $ENV{PATH}, "$kept/bin:$ENV{PATH}" );
exit( $mode eq 'build' ? build() : test() );

sub build {
    my $tree = listing(qw(-path ./.pipeline/programs -o -name *.o -o -name .built-from));
    return 0 if read_file("$kept/tree") eq $tree;
    system( 'rm', '-rf', $kept ) == 0 and system( 'mkdir', '-p', "$kept/bin" ) == 0 or die "cannot empty $kept\n";
    for my $compiler (qw(cc c++)) {
        write_file( "$kept/bin/$compiler", qq{#!/bin/sh\nPATH=\$PIPELINE_PATH exec perl "\$PIPELINE_LINKER" $compiler "\$@"\n} );
        chmod oct(755), "$kept/bin/$compiler";
    }
    system( 'sh', "$tools/build.sh", @options ) == 0 or return 1;
    write_file( "$kept/tree", $tree );
    return 0;
}

sub test {
    local %ENV = ( %ENV, sanitizer_options() );

    # What the default target made is gone by now, apart from the objects.
    my ( $built, $log ) = result_of( 'sh', "$tools/default-goal.sh", @options );
    if ( !$built ) {
        print $log;
        return 1;
    }
    my ( $status, @runs ) = (0);
    for my $target (@targets) {
        mark_trace($target) if $mode eq 'traced';
        my ($start) = POSIX::times();
        my ( $passed, $output ) = result_of( 'make', @options, $target );
        my $seconds = ( ( POSIX::times() )[0] - $start ) / POSIX::sysconf( POSIX::_SC_CLK_TCK() );
        push @runs, { target => $target, passed => $passed, output => $output, seconds => $seconds };
        $status = 1 if !$passed;
        last        if !$passed && $mode eq 'first';
    }
    report(@runs);
    return $status;
}

# A target's time includes building it, so its own time is what it took over the quickest.
sub report {
    my @runs     = @_;
    my $quickest = min map { $_->{seconds} } @runs;
    for my $run (@runs) {
        my $result = $run->{passed} ? 'passed' : 'failed';
        printf "=== %s\n%s\n=== %s %s %.2f\n", @{$run}{qw(target output)}, $run->{target}, $result, $run->{seconds} - $quickest;
    }
    return;
}

sub result_of {
    my @command = @_;
    my $output  = output_of( 'sh', '-c', 'exec "$@" 2>&1', 'sh', @command );
    return ( $? == 0, $output );
}
