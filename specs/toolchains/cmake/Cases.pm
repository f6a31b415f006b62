# Makes a CTest test of each case in a GoogleTest or Catch2 program. Its name is the program's test, `#` and the case.
package Cases;
use strict;
use warnings;
use File::Basename qw(dirname);
use JSON::PP       qw(decode_json);
use List::Util     qw(any first);
use lib dirname(__FILE__);
use Direct qw(read_file write_file output_of);

my $FOLDER = '_build/pipeline-cases';

# A program is known by the symbol that registers a case. `not_run` is for a case that it lacks or skips.
my @FRAMEWORKS = (
    {
        symbol   => '_ZN7testing8internal23MakeAndRegisterTestInfo',
        is_whole => sub { my @words = @_; return !any { /\A(?:--gtest_(?:filter|list)|GTEST_FILTER=)/ } @words },
        list     => \&googletest_cases,
        select   => sub { my ($case) = @_; return "--gtest_filter=$case" },
        not_run  => '\[  PASSED  \] 0 tests.\n($|\[  SKIPPED \])',
    },
    {
        symbol   => '_ZN5Catch7AutoRegC',
        is_whole => sub { my @words = @_; return !any { !/\A[\w-]+=/ } @words },
        list     => \&catch_cases,
        select   => sub { my ($case) = @_; return $case =~ s/([\\,\[\]"]|\A[-~#])/\\$1/gr },
        not_run  => 'No test cases matched|No tests ran|test cases: 1 \| 1 skipped',
    },
);

# These speak of the program's run as a whole.
my @OF_THE_WHOLE = qw(DISABLED FIXTURES_CLEANUP FIXTURES_SETUP PASS_REGULAR_EXPRESSION WILL_FAIL);
my @INHERITED    = qw(ENVIRONMENT ENVIRONMENT_MODIFICATION FAIL_REGULAR_EXPRESSION FIXTURES_REQUIRED LABELS REQUIRED_FILES
  RESOURCE_LOCK RUN_SERIAL SKIP_REGULAR_EXPRESSION SKIP_RETURN_CODE TIMEOUT WORKING_DIRECTORY);

# The tests that a CTest command would run, each with its `name`, `command`, `properties` and perhaps a `framework`.
sub registered {
    my @ctest  = @_;
    my $listed = eval { decode_json( output_of( @ctest, '--show-only=json-v1' ) ) } or return;
    my ( @tests, %count, %framework_of );
    for my $test ( @{ $listed->{tests} } ) {
        my %properties = map { $_->{name} => [ as_bytes( $_->{value} ) ] } @{ $test->{properties} // [] };
        my ($name) = as_bytes( $test->{name} );
        push @tests, { name => $name, command => [ as_bytes( $test->{command} // [] ) ], properties => \%properties };
        $count{$name}++;
    }
    for my $test ( grep { $count{ $_->{name} } == 1 && $_->{name} !~ /#| \z/ && @{ $_->{command} } } @tests ) {
        my ( $program, @arguments ) = @{ $test->{command} };
        next if any { $test->{properties}{$_} } @OF_THE_WHOLE;
        my $framework = $framework_of{$program} //= framework_in($program);
        next if !$framework || !$framework->{is_whole}->( @arguments, @{ $test->{properties}{ENVIRONMENT} // [] } );
        $test->{framework} = $framework;
    }
    return @tests;
}

sub as_bytes {
    my ($value) = @_;
    my @texts = map { "$_" } ref $value eq 'ARRAY' ? @{$value} : $value;
    utf8::encode($_) for @texts;
    return @texts;
}

sub framework_in {
    my ($program) = @_;
    my $bytes = read_file($program);
    return ( first { index( $bytes, $_->{symbol} ) >= 0 } @FRAMEWORKS ) // 0;
}

# The names of a test's cases, or else its own.
sub names_of {
    my ($test) = @_;
    my @cases = $test->{framework} ? $test->{framework}{list}->($test) : ();
    return @cases ? map { "$test->{name}#$_" } @cases : $test->{name};
}

sub answer {
    my ( $test, @options ) = @_;
    my ( $folder, $variables ) = map { $test->{properties}{$_} // [] } qw(WORKING_DIRECTORY ENVIRONMENT);
    my @quietly = ( 'sh', '-c', 'cd "$0" && exec env "$@" 2>/dev/null', $folder->[0] // '_build' );
    return output_of( @quietly, @{$variables}, @{ $test->{command} }, @options );
}

sub googletest_cases {
    my ($test) = @_;
    my $listed = answer( $test, '--gtest_list_tests' );

    # Its `main` does not pass the arguments on.
    return if $listed =~ /\[={10}\]/;
    my ( $suite, @cases );
    for ( split /\n/, $listed ) {
        $suite = $1 if /\A(\S+[.])(?:  #.*)?\z/;
        push @cases, "$suite$1" if defined $suite && /\A  (\S+)(?:  #.*)?\z/;
    }
    return grep { !m{(?:\A|[./])DISABLED_} } @cases;
}

# Versions 2 and 3 each refuse the other's options.
sub catch_cases {
    my ($test) = @_;
    my $listed = answer( $test, '--list-test-names-only' );
    $listed = answer( $test, qw(--list-tests --verbosity quiet) ) if $listed !~ /\S/;
    return if $listed =~ /^={20}/m;
    return map { s/\A"(#.*)"\z/$1/r } grep { /\S/ } split /\n/, $listed;
}

# Registers the cases among `@names` beside the project's own tests, and gives the options by which CTest sees both.
sub options_for {
    my ( $programs, @names ) = @_;
    my $text = join q{}, map { definition( $programs, $_ ) } @names;
    return if !$text;
    mkdir $FOLDER;
    write_file( "$FOLDER/CTestTestfile.cmake", "subdirs(..)\n$text" );
    return ( '--test-dir', $FOLDER, '--output-junit', '../../ctest.xml' );
}

sub definition {
    my ( $programs, $name ) = @_;
    my ( $program, $case ) = split /#/, $name, 2;
    my $test = $programs->{$program};
    return q{} if !defined $case || !$test || !$test->{framework};
    my %properties = map { $_ => [ @{ $test->{properties}{$_} } ] } grep { $test->{properties}{$_} } @INHERITED;
    push @{ $properties{SKIP_REGULAR_EXPRESSION} }, $test->{framework}{not_run} =~ s/\\n/\n/gr;
    my @settings = map { $_ => join ';', map { s/;/\\;/gr } @{ $properties{$_} } } sort keys %properties;
    return call( 'add_test', $name, @{ $test->{command} }, $test->{framework}{select}->($case) )
      . call( 'set_tests_properties', $name, 'PROPERTIES', @settings );
}

# CMake reads nothing inside brackets.
sub call {
    my ( $command, @arguments ) = @_;
    my $signs = '=';
    $signs .= '=' while any { index( $_, "]$signs" ) >= 0 } @arguments;
    return "$command(" . join( q{ }, map { "[${signs}[$_]$signs]" } @arguments ) . ")\n";
}

1;
