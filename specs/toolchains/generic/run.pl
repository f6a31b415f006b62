#!/usr/bin/perl
# Usage: run.pl build|keep
#        run.pl all|traced|replay [TEST...]
# Runs the subject's own commands, and gathers the JUnit XML that its tests write. A `replay` exits with 0 only if each
# of its tests has passed.
use strict;
use warnings;
use lib $ENV{PIPELINE_TOOLS};
use Project qw(read_file write_file times_of_files build keep_built restore_built hide);

my $REPORTS  = '.pipeline/reports';
my %ENTITIES = ( amp => '&', lt => '<', gt => '>', quot => '"', apos => q{'} );
my $VALUE    = qr/"[^"]*"|'[^']*'/;
my $INSIDE   = qr/(?:\s+[\w:.-]+\s*=\s*(?:$VALUE))*\s*/;

my ( $mode, @tests ) = @ARGV;
local $| = 1;
if ( $mode eq 'build' || $mode eq 'keep' ) {
    $mode eq 'keep' ? keep_built() : build();
    exit 0;
}

my $selects = $ENV{PIPELINE_TEST} =~ /\$(?:[@*]|\{[@*1#])/;
my ( $status, $reports, @wrapper, %passed, %failed ) = ( 0, 0 );

# A case's command may be typed after an edit, so it uses no build twice.
if ( $mode eq 'replay' ) {
    build() if !-e '.pipeline/built';
    unlink '.pipeline/built';
}
else {
    restore_built();
}
if ( $ENV{PIPELINE_HIDE} ) {
    my @hidden = split /\n/, $ENV{PIPELINE_HIDE};

    # The test command may be what compiles them.
    system command(@tests) if !$ENV{PIPELINE_BUILD} && !grep { /[.](?:py|go)\z/ } @hidden;
    @wrapper = hide(@hidden);
}
mkdir $REPORTS;
unlink glob "$REPORTS/*.xml";

if ( $mode ne 'traced' ) {
    run(@tests);
}
elsif ($selects) {
    for my $test (@tests) {
        write_file( $ENV{PIPELINE_TRACE}, "\@$test\n", '>>' );
        run($test);
    }
}
else {
    # Nothing tells the tests apart, so each counts as running all that the suite does.
    run();
    my $probes = read_file( $ENV{PIPELINE_TRACE} );
    write_file( $ENV{PIPELINE_TRACE}, join q{}, map { "\@$_\n$probes" } @tests );
}
exit( $status || %failed ? 1 : 0 ) if $mode ne 'replay';
exit( ( $status && !%failed ) || grep( { $failed{$_} || !$passed{$_} } @tests ) ? 1 : 0 );

sub command {
    my @ids = @_;
    return ( 'sh', '-c', $ENV{PIPELINE_TEST}, 'sh', $selects ? map { s/\A[^#]*#//r } @ids : () );
}

sub run {
    my @ids    = @_;
    my %before = times_of_files();
    $status = 1 if system( @wrapper, command(@ids) ) != 0;
    my %after   = times_of_files();
    my $pattern = report_pattern();
    my @written = grep { /$pattern/ && -f && $after{$_} ne ( $before{$_} // q{} ) } sort keys %after;
    my @found   = grep { read_file($_) =~ /<testcase\b/ } @written;
    print "\npipeline: the tests wrote no JUnit XML\n" if !@found;
    for my $path (@found) {
        my $report = read_file($path) =~ s{(<testcase$INSIDE)(/>|>.*?</testcase>)}{mended( "$1", "$2" )}gesr;
        write_file( "$REPORTS/" . ++$reports . '.xml', $report );
        unlink $path;
    }
    return;
}

sub report_pattern {
    my %meaning = ( '**/' => '(?:.*/)?', '**' => '.*', q{*} => '[^/]*', q{?} => '[^/]' );
    my @globs   = map { s{\A[.]/}{}r } split /\n/, $ENV{PIPELINE_REPORT} || '**/*.xml';
    my $any     = join '|', map { s{([*][*]/?|\W)}{$meaning{$1} // quotemeta $1}ger } @globs;
    return qr/\A(?:$any)\z/s;
}

sub attribute {
    my ( $tag, $wanted ) = @_;
    my %values = $tag =~ /\s([\w:.-]+)\s*=\s*($VALUE)/g;
    my $text   = substr $values{$wanted} // q{""}, 1, -1;
    return $text =~ s{&(?:(\w+)|#(\d+)|#x(\w+));}{$1 ? $ENTITIES{$1} // q{} : character( $2 // hex $3 )}ger;
}

sub character {
    my ($number) = @_;
    my $bytes = chr $number;
    utf8::encode($bytes);
    return $bytes;
}

# Notes a test's result, and gives each of its failures a kind.
sub mended {
    my ( $tag,   $rest ) = @_;
    my ( $class, $name ) = map { attribute( $tag, $_ ) } qw(classname name);
    my $id       = $class eq q{} || $class eq $name ? $name : "$class#$name";
    my $elements = $rest =~ s/<!\[CDATA\[.*?\]\]>//gsr;
    if ( $elements =~ /<(?:failure|error|flakyFailure|flakyError)\b/ ) {
        $failed{$id} = 1;
    }
    elsif ( $elements !~ /<skipped\b/ ) {
        $passed{$id} = 1;
    }

    # A run of one test then takes as long as the suite, so all of the time must count as the command's own.
    $tag =~ s/\stime\s*=\s*(?:$VALUE)// if !$selects;
    return $tag . $rest =~ s{<(failure|error)($INSIDE)(?=/?>([^<]*))}{with_kind( "$1", "$2", "$3" )}ger;
}

sub with_kind {
    my ( $element, $attributes, $text ) = @_;
    my $kind = attribute( $attributes, 'type' );

    # The first is the runner of Node.js, which wraps what was thrown.
    my ($thrown) = $kind eq 'testCodeFailure' ? $text =~ /cause: (\w*Error)\b/ : ();
    if ( $kind eq q{} ) {
        my $message = attribute( $attributes, 'message' ) || $text;
        ($thrown) = $message =~ /\A\s*([\w.]*(?:Error|Exception|Exit))\b/;
        $thrown //= $message =~ /\Aassert / ? 'AssertionError' : $element;
    }
    return "<$element$attributes" if !$thrown;
    return "<$element type=\"$thrown\"" . $attributes =~ s/\stype\s*=\s*(?:$VALUE)//r;
}
