#!/usr/bin/perl
# Usage: run-tests.pl MODE SECONDS CTEST_COMMAND... --tests TEST...
# Runs built tests through CTest, which alone knows what their properties mean. Exits with 124 if one takes over SECONDS,
# unless that is 0. The modes `first`, `all` and `traced` run the given tests, and `replay` also fails unless each has
# passed. `cases` runs the suite with each case of a GoogleTest or Catch2 program as a test, and `programs` as it is.
use strict;
use warnings;
use File::Basename qw(dirname);
use List::Util     qw(any first uniq);
use lib dirname(__FILE__);
use Direct qw(read_file write_file mark_trace sanitizer_options);

# CTest refuses a long regex.
my $LONGEST_PATTERN = 10_000;
my %ENTITIES        = ( amp => '&', lt => '<', gt => '>', quot => '"', apos => q{'} );

my ( $mode, $seconds, @arguments ) = @ARGV;
my $divide = first { $arguments[$_] eq '--tests' } 0 .. $#arguments;
my @ctest  = @arguments[ 0 .. $divide - 1 ];
my @tests  = @arguments[ $divide + 1 .. $#arguments ];
my @limits = ( $seconds ? ( '--timeout', $seconds ) : (), $mode eq 'first' ? '--stop-on-failure' : () );

local %ENV = ( %ENV, sanitizer_options() );
my ( $status, $reports, %programs, %passed ) = ( 0, 0 );
if ( $mode eq 'cases' ) {
    require Cases;
    %programs = map { $_->{name} => $_ } Cases::registered(@ctest);
    @tests    = uniq map { Cases::names_of( $programs{$_} ) } sort keys %programs;
    @tests    = () if !any { !$programs{$_} } @tests;
}
elsif ( my @holders = uniq map { /\A([^#]*[^# ])#/ } @tests ) {
    require Cases;
    %programs = map { $_->{name} => $_ } map { Cases::registered( @ctest, selecting( @{$_} ) ) } groups_of(@holders);
}
unlink 'ctest.xml', glob 'ctest-[0-9]*.xml';
exit( passes() ? 0 : 1 ) if !@tests && ( $mode eq 'cases' || $mode eq 'programs' );

for my $group ( groups_of(@tests) ) {
    mark_trace( @{$group} ) if $mode eq 'traced';
    $status = 1 if !passes( %programs ? Cases::options_for( \%programs, @{$group} ) : (), selecting( @{$group} ) );
    last        if $status && $mode eq 'first';
}
exit( $status || ( $mode eq 'replay' && any { !$passed{$_} } @tests ) ? 1 : 0 );

sub groups_of {
    my @names = @_;
    my @groups;
    while (@names) {
        my @group  = shift @names;
        my $length = 0;
        push @group, shift @names while $mode ne 'traced' && @names && ( $length += length $names[0] ) < $LONGEST_PATTERN;
        push @groups, \@group;
    }
    return @groups;
}

sub selecting {
    my @names = @_;
    return ( '-R', '^(' . join( '|', map { s/([^\w\x80-\xff])/\\$1/gr } @names ) . ')$' );
}

sub passes {
    my @options = @_;
    my $process = open my $output, '-|', @ctest, @limits, @options or die "ctest: $!\n";
    my @endings = relay( $output, $process );
    my $is_pass = close $output;
    my $report  = read_file('ctest.xml') =~ s{(<testcase name="([^"]*)".*?</testcase>)}{mended( "$1", "$2", @endings )}gesr;
    write_file( 'ctest-' . ++$reports . '.xml', $report ) if unlink 'ctest.xml';
    return $is_pass;
}

# Gives the lines about the tests that did not end by themselves.
sub relay {
    my ( $output, $process ) = @_;
    my @endings;
    while ( my $line = <$output> ) {
        print $line;
        my ($ending) = $line =~ /\A *\d+\/\d+ Test +#\d+: (.*[*]{3}(?:Timeout|Exception).*)/ or next;
        push @endings, $ending;

        # A shorter limit of the project's own is an ordinary failure.
        next if !$seconds || $ending !~ /[*]{3}Timeout +([\d.]+) sec/ || $1 < $seconds - 0.1;
        kill 'TERM', $process;
        exit 124;
    }
    return @endings;
}

# What a report says of a failure depends on CTest's version. It may not tell a hang from a failed check, nor a
# disabled test from one that passed.
sub mended {
    my ( $case, $written, @endings ) = @_;
    my $name = $written =~ s/&(amp|lt|gt|quot|apos);/$ENTITIES{$1}/gr;
    my ($state) = $case =~ /\A[^>]* status="(\w+)"/;
    $passed{$name} = 1 if $state eq 'run';
    return $case =~ s{>}{><skipped/>}r if $state eq 'disabled';
    my ($ending) = map { /\A\Q$name\E [.]*((?:\w+ \w+)?[*]{3}.*)/ } @endings;
    my $kind = kind_of( $ending // q{} );
    return $case =~ s{<failure message="[^"]*"}{<failure type="$kind" message=""}r;
}

sub kind_of {
    my ($ending) = @_;
    return 'timeout' if $ending =~ /[*]Timeout/;
    return 'killed'  if $ending =~ /killed/;
    return 'abort'   if $ending =~ /aborted/;
    return 'SEGV'    if $ending =~ /SegFault/;
    return 'exit-code';
}
