#!/usr/bin/perl
# Usage: run-tests.pl first|all|traced SECONDS CTEST_COMMAND... --tests TEST...
# Runs built tests through CTest, which alone knows what their properties mean. Exits with 124 if one takes too long.
use strict;
use warnings;
use File::Basename qw(dirname);
use List::Util     qw(first);
use lib dirname(__FILE__);
use Direct qw(mark_trace sanitizer_options);

# CTest refuses a long regex.
my $LONGEST_PATTERN = 20_000;

my ( $mode, $seconds, @arguments ) = @ARGV;
my $divide = first { $arguments[$_] eq '--tests' } 0 .. $#arguments;
my @ctest  = ( @arguments[ 0 .. $divide - 1 ], '--timeout', $seconds, $mode eq 'first' ? '--stop-on-failure' : () );
my @tests  = @arguments[ $divide + 1 .. $#arguments ];

local %ENV = ( %ENV, sanitizer_options() );
my ( $status, $reports ) = ( 0, 0 );
while (@tests) {
    my @group  = shift @tests;
    my $length = 0;
    push @group, shift @tests while $mode ne 'traced' && @tests && ( $length += length $tests[0] ) < $LONGEST_PATTERN;
    mark_trace(@group) if $mode eq 'traced';
    $status = 1        if !passes(@group);
    rename 'ctest.xml', 'ctest-' . ++$reports . '.xml';
    last if $status && $mode eq 'first';
}
exit $status;

sub passes {
    my @group   = @_;
    my $pattern = join '|', map { s/([^\w\x80-\xff])/\\$1/gr } @group;
    my $process = open my $output, '-|', @ctest, '-R', "^($pattern)\$" or die "ctest: $!\n";
    relay( $output, $process );
    return close $output;
}

sub relay {
    my ( $output, $process ) = @_;
    while ( my $line = <$output> ) {
        print $line;

        # A shorter limit of the project's own is an ordinary failure.
        next if $line !~ /\A *\d+\/\d+ Test +#\d+: .*[*]{3}Timeout +([\d.]+) sec/ || $1 < $seconds - 0.1;
        kill 'TERM', $process;
        exit 124;
    }
    return;
}
