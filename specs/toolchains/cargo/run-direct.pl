#!/usr/bin/perl
# Usage: run-direct.pl SCRATCH all|first|traced SECONDS TEST...
# Starts the programs that build-direct.sh listed as Cargo would, and reports as it does.
# It uses no module, since a slim image has few.
use strict;
use warnings;

my ( $TESTS_FAILED, $TIMED_OUT, $NO_HANG ) = ( 101, 124, 1 );
my ( $scratch, $mode, $seconds, @tests ) = @ARGV;

sub unpacked { my ($bytes) = @_; return unpack '(N/a)*', $bytes }

sub programs {
    open my $file, '<:raw', 'target/test-programs' or die "the test programs are not built\n";
    local $/ = undef;
    my @entries = unpacked(<$file>);
    close $file;
    die "Cargo named no test program; the project may have a runner of its own\n" if !@entries;
    return map { program( unpacked($_) ) } @entries;
}

sub program {
    my ( $folder, $is_listed, $command, $env, $tests ) = @_;
    my %has = map { $_ => 1 } unpacked($tests);
    return { folder => $folder, is_listed => $is_listed, command => [ unpacked($command) ], env => $env, has => \%has };
}

sub append {
    my ( $path, $text ) = @_;
    open my $file, '>>', $path or die "cannot write $path: $!\n";
    print {$file} $text;
    return close $file;
}

# Gives the process and its standard output.
sub start {
    my ( $program, @names ) = @_;
    pipe my $output, my $input or die "cannot make a pipe: $!\n";
    my $child = fork // die "cannot fork: $!\n";
    return ( $child, $output ) if $child;
    local %ENV = ( %ENV, unpacked( $program->{env} ) );
    open STDOUT, '>&', $input or die "cannot pass the pipe on: $!\n";
    chdir $program->{folder} or die "cannot enter $program->{folder}: $!\n";
    my @command = ( @{ $program->{command} }, '--exact', @names );
    exec { $command[0] } @command or die "cannot start $command[0]: $!\n";
}

# Hands on a process's output, and gives its status. Something that it left running may hold the pipe open.
sub follow {
    my ( $child, $output, $take ) = @_;
    vec( my $watched = q{}, fileno $output, 1 ) = 1;
    my $status;
    while (1) {
        if ( select( my $ready = $watched, undef, undef, defined $status ? 0 : 0.1 ) > 0 ) {
            last if !sysread $output, my $text, 65_536;
            $take->($text);
        }
        elsif ( defined $status )          { last }
        elsif ( waitpid $child, $NO_HANG ) { $status = $? }
    }
    return $status if defined $status;
    waitpid $child, 0;
    return $?;
}

# One test ran, so the harness's total is its time. It is written as `--report-time` would, which is not stable yet.
sub with_time {
    my ($output) = @_;
    my ($time)   = $output =~ /.*^test[ ]result:.*finished[ ]in[ ]([\d.]+s)$/msx or return $output;
    return $output =~ s/([ ][.]{3}[ ]ok)$/$1 <$time>/mrx;
}

# Says whether the tests passed.
sub run {
    my ( $program, @names )  = @_;
    my ( $child,   $output ) = start( $program, @names );
    my $held = q{};
    my $take = sub {
        my ($text) = @_;
        alarm $seconds if $text =~ /\b(?:ok|FAILED)$/mx;
        return $mode eq 'traced' ? $held .= $text : print $text;
    };
    local $SIG{ALRM} = sub { kill 'KILL', $child; print $held; exit $TIMED_OUT };
    alarm $seconds;
    my $status = follow( $child, $output, $take );
    alarm 0;
    print with_time($held);
    my ( $signal, $code ) = ( $status & 127, $status >> 8 );
    if ( $status && $code != $TESTS_FAILED ) {
        my $ending = $signal == 9 ? 'signal: 9, SIGKILL' : $signal ? "signal: $signal" : "exit status: $code";
        print {*STDERR} "\n  process didn't exit successfully: `$program->{command}[0]` ($ending)\n";
    }
    return !$status;
}

# Gives the number of programs that failed. Any test may be in a program that could not list its own.
sub run_together {
    my ( $programs, @names ) = @_;
    my $failed = 0;
    for my $program ( @{$programs} ) {
        my @own = grep { $program->{has}{$_} || !$program->{is_listed} } @names;
        $failed++ if @own && !run( $program, @own );
    }
    return $failed;
}

sub run_traced {
    my ($programs) = @_;
    my @listed     = grep { $_->{is_listed} } @{$programs};
    my $failed     = 0;
    for my $test (@tests) {
        append( $ENV{PIPELINE_TRACE}, "\@$test\n" );
        my @holders = grep { $_->{has}{$test} } @listed;
        $failed += run_together( @holders ? \@holders : $programs, $test );
    }
    return $failed;
}

# The harness has an order of its own and cannot stop early. So the first tests get a process each, and later
# ones share more and more.
sub run_to_first_failure {
    my ($programs) = @_;
    my @listed     = grep { $_->{is_listed} } @{$programs};
    my @rest       = @tests;
    while (@rest) {
        my $done = @tests - @rest;
        return 1 if run_together( \@listed, splice @rest, 0, 1 + int( $done / 4 ) );
    }
    return run_together( [ grep { !$_->{is_listed} } @{$programs} ], @tests );
}

local $| = 1;
append( "$scratch/switch", $ENV{PIPELINE_SWITCH} ) if defined $ENV{PIPELINE_SWITCH};
my @programs = programs();
my $failed =
    $mode eq 'traced' ? run_traced( \@programs )
  : $mode eq 'first'  ? run_to_first_failure( \@programs )
  :                     run_together( \@programs, @tests );
exit( $failed ? $TESTS_FAILED : 0 );
