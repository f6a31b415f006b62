#!/usr/bin/perl
# Usage: verify.pl list|fix|witness [PATCH]
# Grades the working folder, after applying PATCH, by the plan beside this file. It exits with 0 for a pass and
# with 1 for a fail; any other ending says nothing. `list` only runs the tests and prints their results.
# With PATCH, it prints nothing but the reward, and says the rest on its standard error.
# It uses no module, since a slim image has few.
use strict;
use warnings;

my ( $mode, $patch ) = @ARGV;
my $here = $0 =~ s{/[^/]*$}{}rx;
my $plan = do "$here/plan.pl" or give_up("cannot read the plan: $@");
my ( $reading, $commands ) = @{$plan}{qw(reading commands)};
my @parts   = map { m{/(part-\d+)[.]patch\z}x } glob "$here/part-*.patch";
my %patches = map { $_ => slurp("$here/$_.patch") } qw(fix test untransformed twin-bug twin-fix), @parts;
my $scratch = sprintf '/tmp/verify.%d.%d', $$, rand 1e9;    # A process id may come again.
my $account = defined $patch ? \*STDERR : \*STDOUT;

# By a test's name: the file, the class and the name that its report has.
my %reported_in;

sub give_up {
    my ($problem) = @_;
    print {*STDERR} "verify.pl: $problem\n";
    exit 2;
}

sub refuse {
    my ($reason) = @_;
    say_line("> refused: $reason");
    return finish(0);
}

sub finish {
    my ($reward) = @_;
    print "$reward\n" if defined $patch;
    exit( $reward == 1 ? 0 : 1 );
}

sub say_line {
    my ($line) = @_;
    utf8::encode($line);
    return print {$account} "$line\n";
}

sub slurp {
    my ($path) = @_;
    open my $file, '<', $path or return q{};
    local $/ = undef;
    my $text = <$file> // q{};
    close $file;
    return $text;
}

sub decoded {
    my ($text) = @_;
    utf8::decode($text) or $text = join q{}, map { utf8::decode($_) ? $_ : tr/\x80-\xff/?/r } split /^/mx, $text;
    return $text;
}

sub names_from {
    my @command = @_;
    open my $output, q{-|}, @command or give_up("cannot run $command[0]");
    local $/ = "\0";
    chomp( my @names = <$output> );
    close $output or give_up("@command failed");
    return @names;
}

sub git { my @arguments = @_; return names_from( qw(git --literal-pathspecs), @arguments ) }

sub matches {
    my ( $text, $patterns ) = @_;
    return scalar grep { $text =~ $_ } @{$patterns};
}

sub applies {
    my ( $text, @options ) = @_;
    return 1 if $text !~ /\S/x;
    open my $git, q{|-}, qw(git apply --whitespace=nowarn), @options or give_up('cannot run git');
    print {$git} $text;
    return close $git;
}

# Gives whether the command succeeded, its output, and whether it ran out of time or memory. Nothing that it started outlives it.
sub run {
    my ( $command, %more ) = @_;
    my $child = fork // give_up('cannot fork');
    if ( !$child ) {
        setpgrp;
        local %ENV = ( %ENV, %{ $commands->{env} }, PIPELINE_VERIFIER => $here, PIPELINE_TRACE => "$scratch/trace", %more );
        open STDIN,  '<',  '/dev/null'    or exit 127;
        open STDOUT, '>',  "$scratch/log" or exit 127;
        open STDERR, '>&', \*STDOUT       or exit 127;
        exec { $command->[0] } @{$command} or exit 127;
    }
    local $SIG{ALRM} = sub { kill '-KILL', $child };
    alarm $plan->{seconds};
    waitpid $child, 0;
    my $succeeded  = $? == 0;
    my $was_killed = ( $? & 127 ) == 9;
    alarm 0;
    kill '-KILL', $child;
    my $log = decoded( slurp("$scratch/log") ) =~ s/\e\[[\d;]*m|\r(?=\n)//grx;

    # No line of the tests' own may be taken for one of our results, or for a harness's marker.
    say_line( '> ' . s/>{3,}/>>/grx ) for split /\v/x, $log;
    return ( $succeeded, $log, $was_killed );
}

sub reports {
    return grep { matches( s{^[.]/}{}rx, $reading->{reports} ) || matches( $_, $reading->{reports} ) }
      names_from(qw(find . -name *.xml -type f -print0));
}

sub unescaped {
    my ($text) = @_;
    my %named = ( lt => '<', gt => '>', amp => q{&}, quot => q{"}, apos => q{'} );
    return $text =~ s/&(?:(lt|gt|amp|quot|apos)|\#(\d+));/$1 ? $named{$1} : chr $2/egrx;
}

# The JSON value at the position of a text of bytes. It dies where there is none.
sub json_value {
    my ($text) = @_;
    my %escapes = ( b => "\b", f => "\f", n => "\n", r => "\r", t => "\t" );
    ${$text} =~ /\G\s+/gcx;
    if ( ${$text} =~ /\G"/gcx ) {
        my $string = q{};
        until ( ${$text} =~ /\G"/gcx ) {
            if    ( ${$text} =~ /\G([^"\\\n]+)/gcx ) { $string .= decoded($1) }
            elsif ( ${$text} =~ /\G\\u(d[89ab]..)\\u(d[c-f]..)/gcix ) { $string .= chr 0x10000 + ( hex($1) - 0xD800 ) * 0x400 + hex($2) - 0xDC00 }
            elsif ( ${$text} =~ /\G\\u(....)/gcx ) { $string .= chr hex $1 }
            else { ${$text} =~ /\G\\(.)/gcx or die "no JSON\n"; $string .= $escapes{$1} // $1 }
        }
        return $string;
    }
    if ( ${$text} =~ /\G([[{])/gcx ) {
        my ( $is_list, @items ) = ( $1 eq '[' );
        until ( ${$text} =~ /\G\s*[]}]/gcx ) {
            ${$text} =~ /\G\s*[,:]/gcx or die "no JSON\n" if @items;
            push @items, scalar json_value($text);
        }
        return $is_list ? \@items : {@items};
    }
    ${$text} =~ /\G(null|true|false|[-+.\deE]+)/gcx or die "no JSON\n";
    return $1 eq 'null' ? undef : "$1";
}

# A line for each test under some keys. The objects are the present one, and those around it.
sub json_lines {
    my ( $line, $keys, @objects ) = @_;
    my ( $key, @further ) = @{$keys};
    if ( defined $key ) {
        my $inner = $objects[0]{$key};
        return map { json_lines( $line, \@further, $_, @objects ) } grep { ref eq 'HASH' } ref $inner eq 'ARRAY' ? @{$inner} : $inner;
    }
    my $field = sub {
        my ($names) = @_;
        for my $name ( split /[|]/x, $names ) {
            defined $_->{$name} and return $_->{$name} =~ tr/\r\n/  /r for @objects;
        }
        return q{};
    };
    return $line =~ s/[{]([\w|]+)[}]/$field->("$1")/egrx . "\n";
}

sub text_of_results {
    my ( $format, $log ) = @_;
    my $text = defined $format->{section} ? q{} : $log;
    $text .= "$1\n" while defined $format->{section} && $log =~ /($format->{section})/g;
    return $text if !@{ $format->{json} // [] };
    utf8::encode($text);
    my @lines;
    for my $json ( @{ $format->{json} } ) {
        while ( $text =~ /$json->{start}/g ) {
            my $after = pos $text;
            pos $text = $-[0];
            my $document = eval { json_value( \$text ) };
            if ( ref $document eq 'HASH' ) { push @lines, json_lines( @{$json}{qw(line tests)}, $document ) }
            else                           { pos $text = $after }
        }
    }
    return join q{}, @lines;
}

sub is_set { my ( $format, $key ) = @_; return ( $format->{$key} // q{} ) eq 'true' }

sub renamed {
    my ( $format, $id ) = @_;
    my $filled = sub { my ( $to, %groups ) = @_; return $to =~ s/[\$][{](\w+)[}]/$groups{$1} \/\/ q{}/egrx };
    for my $rename ( @{ $format->{renames} // [] } ) {
        $id =~ s/$rename->{from}/$filled->( $rename->{to}, %+ )/eg;
    }
    return is_set( $format, 'lower_case' ) ? lc $id : $id;
}

# The results that one format finds, each with its id, its status, its pattern and its start. `task/log_reader.rs` does the same.
sub results {
    my ( $format, $log ) = @_;
    my ( $text, @lines, @open, @results ) = text_of_results( $format, $log );
    for my $kind (qw(patterns headings)) {
        for my $pattern ( @{ $format->{$kind} // [] } ) {
            while ( $text =~ /$pattern/g ) {
                push @lines, { %+, start => $-[0], end => pos $text, pattern => $pattern, is_heading => $kind eq 'headings' ? 1 : 0 };
            }
        }
    }
    for my $line ( sort { $a->{end} <=> $b->{end} || $a->{is_heading} <=> $b->{is_heading} } grep { defined $_->{name} } @lines ) {
        my ( $name, $depth ) = ( $line->{name} =~ s/^\s+|\s+$//grx, length $line->{indent} );
        if ( $line->{is_heading} ) {
            $depth //= 0;
            @open = grep { $_->[0] < $depth || $_->[0] == $depth && is_set( $format, 'first_heading_stays' ) } @open;
            push @open, [ $depth, $name ] if !@open || $open[-1][0] < $depth;
            next;
        }
        @open = grep { $_->[0] < $depth } @open if defined $depth;
        my $id     = renamed( $format, join $format->{separator} // q{}, ( map { $_->[1] } @open ), $name );
        my $status = defined $line->{passed} ? 'passed' : defined $line->{skipped} ? 'skipped' : 'failed';
        push @results, [ $id, $status, @{$line}{qw(pattern start)} ];
    }
    return @results;
}

# One format's results, whether they cannot be trusted, and whether the command may fail with no failed test.
sub reading_by {
    my ( $format, $log ) = @_;
    my @results = results( $format, $log );
    my ( $finished, $passes, $unbuilt ) = @{$format}{qw(finished passes build_failed)};
    my $is_doubtful = @results && defined $finished && $log !~ $finished;
    if ( defined $passes ) {
        my ( $counted, %passed ) = (0);
        $counted += defined $+{uncounted} ? @results : $+{count} // 0 while $log =~ /$passes/g;
        $passed{ $_->[2] }{ $_->[0] } = 1 for grep { $_->[1] eq 'passed' } @results;
        $is_doubtful ||= grep { keys %{$_} > $counted } values %passed;
    }
    my $may_fail = defined $unbuilt && $log =~ $unbuilt || @results && is_set( $format, 'ignores_exit_code' );
    return {
        results     => \@results,
        is_doubtful => $is_doubtful,
        may_fail    => $may_fail,
        is_guess    => is_set( $format, 'is_guess' ),
        is_set( $format, 'ids_are_unique' ) ? () : namesakes( $format, $log, @results ),
    };
}

# Where tests may share an id: how many passed under each, whether some were not built, and the ids with a skip that is not read.
sub namesakes {
    my ( $format, $log, @results ) = @_;
    my ( $unbuilt, $skips ) = @{$format}{qw(build_failed unread_skips)};
    my ( %places, %passes, @skipped );
    $passes{ $_->[0] }++ for grep { $_->[1] eq 'passed' && !$places{ $_->[0] }{ $_->[3] }++ } @results;
    push @skipped, $+{name} while defined $skips && $log =~ /$skips/g;
    return ( passes => \%passes, skipped => \@skipped, is_unbuilt => scalar( defined $unbuilt && $log =~ $unbuilt ) );
}

sub readings {
    my ( $log, $has_reports ) = @_;
    return reading_by( { patterns => $reading->{patterns} }, $log ) if !@{ $reading->{formats} };

    # Before its tests, a SWE-bench script prints the code, which could look like results.
    $log =~ s/\A.*?'>{5}[ ]Start[ ]Test[ ]Output'\n//sx;
    my @readings = map { reading_by( $_, $log ) } @{ $reading->{formats} };
    return @readings if !$has_reports && !grep { !$_->{is_doubtful} && @{ $_->{results} } } @readings;
    return grep { !$_->{is_guess} || !$_->{is_doubtful} } @readings;
}

sub tidy_name { my ($name) = @_; return $name =~ s/\v/ /grx =~ s/^[\s>]+|\s+$//grx }

# Gives whether the command succeeded, whether it ran to its end, and each test's worst status. Then come how many tests
# passed under each id, and whether a test that did not run may hide behind another of its id.
sub test {
    my (%more) = @_;
    my ( %status, %passes );
    my $note = sub {
        my ( $name, $result, @parts ) = @_;
        $name = tidy_name($name);
        $passes{$name}++ if @parts && $result eq 'passed';
        $reported_in{$name} = [ map { ( $_ // q{} ) =~ s/\v/ /grx } @parts ? @parts : ( q{}, q{}, $name ) ];
        $status{$name} = $result if ( $status{$name} // 'passed' ) eq 'passed' || $result eq 'failed';
    };
    unlink reports();
    return ( 0, 0, {} ) if @{ $commands->{build} } && !( run( $commands->{build} ) )[0];
    my ( $succeeded, $log, $was_killed ) = run( $plan->{command}, %more );
    my @reports  = reports();
    my @readings = readings( $log, scalar @reports );
    $note->( @{$_}[ 0, 1 ] ) for map { @{ $_->{results} } } @readings;
    for my $path (@reports) {
        my $report = decoded( slurp($path) ) =~ s/<!\[CDATA\[.*?\]\]>//grsx;
        while ( $report =~ m{<testcase((?:\s+[\w-]+="[^"]*")*)\s*(?:/>|>(.*?)</testcase>)}gsx ) {
            my ( $attributes, $body ) = ( $1, $2 // q{} );
            my %named = $attributes =~ /([\w-]+)="([^"]*)"/gx;
            $note->(
                unescaped( join q{.}, grep {defined} @named{qw(classname name)} ),
                $body =~ /<(?:failure|error)\b/x ? 'failed' : $body =~ /<skipped\b/x ? 'skipped' : 'passed',
                decoded($path) =~ s{.*/}{}rx,
                map { unescaped( $_ // q{} ) } @named{qw(classname name)}
            );
        }
    }
    my $ended        = !$was_killed && !matches( $log, $reading->{crashed} ) && !grep { $_->{is_doubtful} } @readings;
    my $is_explained = $succeeded || ( grep { $_ eq 'failed' } values %status ) || grep { $_->{may_fail} } @readings;
    for my $counts ( map { $_->{passes} // () } @readings ) {
        $passes{ tidy_name($_) } = $counts->{$_} for grep { $counts->{$_} > ( $passes{ tidy_name($_) } // 0 ) } keys %{$counts};
    }
    my $may_hide = grep {
        $_->{passes} && ( !$succeeded || $_->{is_unbuilt} || grep { $passes{ tidy_name($_) } } @{ $_->{skipped} } )
    } @readings;
    return ( $succeeded, $ended && $is_explained, \%status, \%passes, $may_hide );
}

sub changed {
    my %present = map { $_ => 1 } split /\0/x, slurp('.git/present');
    return git(qw(diff HEAD --name-only --no-renames -z)), grep { !$present{$_} } git(qw(ls-files --others -z));
}

sub plain { my ($id) = @_; return $id =~ s/[(][)]$//rx =~ s/[ ]>[ ]|::|[\#\$]/./grx =~ tr/\r\n/  /r }

sub spill {
    my ( $path, $text ) = @_;
    unlink $path;
    open my $file, '>', $path or refuse( 'cannot write ' . decoded($path) );
    print {$file} $text;
    return close $file;
}

# Undoes the edits that touch some ranges of a file's old lines.
sub restore_lines {
    my ( $path, $ranges ) = @_;
    my @old  = split /^/mx, join q{}, git( 'show', "HEAD:$path" );
    my @new  = split /^/mx, slurp($path);
    my $diff = join q{}, git( qw(diff --no-color --no-ext-diff --text --unified=0 HEAD --), $path );
    for my $header ( reverse $diff =~ /^@@[ ](-\S+[ ][+]\S+)/gmx ) {
        my ( $from, $removed, $to, $added ) = map { $_ // 1 } $header =~ /-(\d+)(?:,(\d+))?[ ][+](\d+)(?:,(\d+))?/x;
        my ( $old_start, $new_start ) = ( $removed ? $from - 1 : $from, $added ? $to - 1 : $to );
        next if !grep { $old_start < $_->[1] && $old_start + $removed >= $_->[0] } @{$ranges};
        say_line( "> left out: the edit at line $from of " . decoded($path) =~ s/\v/ /grx );
        splice @new, $new_start, $added, @old[ $old_start .. $old_start + $removed - 1 ];
    }
    return spill( $path, join q{}, @new );
}

# Some tests stand inside production files.
sub restore_inline_tests {
    for my $path ( grep { -f && !-l } changed() ) {
        restore_lines( $path, $plan->{test_lines}{ decoded($path) } // next );
    }
    for my $name ( keys %{ $plan->{hidden_tests} } ) {
        my ( $path, $tests ) = ( $name, $plan->{hidden_tests}{$name} );
        utf8::encode($_) for $path, $tests;
        spill( $path, slurp($path) . $tests ) if -f $path;
    }
    return;
}

# A published list may name a test without its parameters, or only its class.
sub members {
    my ( $name, $status ) = @_;
    my $start = plain($name);
    return grep { plain($_) =~ /\A\Q$start\E(?:\[|[.][^.]*\z)/x } keys %{$status};
}

# By each listed name, the reported ids that it stands for. The second table has the names that stand for members.
sub listed_ids {
    my ($status) = @_;
    my ( %by_plain, %ids, %has_members );
    push @{ $by_plain{ plain($_) } }, $_ for keys %{$status};
    for my $name ( map { @{$_} } @{$plan}{qw(fail_to_pass pass_to_pass)} ) {
        my @ids = exists $status->{$name} ? $name : @{ $by_plain{ plain($name) } // [] };
        @ids = grep { index( $_, $name ) == 0 } keys %{$status} if !@ids && $name =~ tr/[// > $name =~ tr/]//;
        $has_members{$name} = !@ids && @{ $reading->{formats} };
        @ids = members( $name, $status ) if $has_members{$name};
        $ids{$name} = $plan->{reported_as}{$name} // \@ids;
    }
    return ( \%ids, \%has_members );
}

# Runs the tests with the reference in the trial's place. Gives each test's status, and how many passed under each id.
sub test_reference {
    my ($tracked) = @_;
    say_line('> The tests now run with the reference, to see which of them the trial left out.');
    for my $path ( changed() ) {
        unlink $path;
        git( qw(checkout --quiet HEAD --), $path ) if $tracked->{$path};
    }
    applies( $patches{$_} ) or give_up("$_.patch does not apply") for qw(fix test);
    my ( undef, $ended, $status, $passes ) = test();
    give_up('the tests break down with the reference') if !$ended || !%{$status};
    return ( $status, $passes );
}

# The listed names that pass. A published task's lists do not say how many tests each name stands for, so where the trial's
# run may lack one, the reference's run tells.
sub passing_names {
    my ($tracked) = @_;
    my ( undef, $ended, $status, $passes, $may_hide ) = test();
    return if !$ended;
    my ( $ids, $has_members ) = listed_ids($status);
    my $has = sub {
        my ( $name, $wanted ) = @_;
        return scalar grep { ( $status->{$_} // q{} ) eq $wanted } @{ $ids->{$name} };
    };
    my @passing = grep { $has->( $_, 'passed' ) && $has->( $_, 'passed' ) == @{ $ids->{$_} } } keys %{$ids};
    my @partly  = grep { $has_members->{$_} && $has->( $_, 'passed' ) && $has->( $_, 'skipped' ) && !$has->( $_, 'failed' ) } keys %{$ids};
    my %may_pass  = map  { $_ => 1 } @passing, @partly;
    my $may_earn  = grep { $may_pass{$_} } @{ $plan->{fail_to_pass} };
    my $can_check = @{ $reading->{formats} } && $patches{fix};
    return @passing if !( $can_check && $may_earn && ( $may_hide || @partly ) );

    my ( $usual, $usual_passes ) = test_reference($tracked);
    my ($usual_ids) = listed_ids($usual);
    my $is_left_out = sub {
        my ($id) = @_;
        return 0 if ( $usual->{$id} // q{} ) ne 'passed';
        return ( $status->{$id} // q{} ) ne 'passed' || ( $passes->{$id} // 1 ) < ( $usual_passes->{$id} // 1 );
    };
    return grep { !grep { $is_left_out->($_) } @{ $usual_ids->{$_} } } @passing, @partly;
}

sub grade_fix {
    my %tracked = map { $_ => 1 } git(qw(ls-tree -r --name-only -z HEAD));
    my %of_fix  = map { $_ => 1 } @{ $plan->{fix_files} };
    my %hidden  = map { $_ => 1 } @{ $plan->{hidden_files} };
    my @harness = ( @{ $reading->{build_files} }, @{ $reading->{test_files} } );
    my %given   = map { $_ => 1 } @{ $plan->{given_files} };
    unlink "$here/fix.patch";
    for my $path ( changed() ) {
        my $name = decoded($path);
        next if !$given{$name} && ( $of_fix{$name} || !( $hidden{$name} || matches( $path, \@harness ) ) );
        say_line( '> left out: ' . $name =~ s/\v/ /grx );
        unlink $path;
        git( qw(checkout --quiet HEAD --), $path ) if $tracked{$path};
        applies( $patches{fix}, "--include=$path" ) or give_up('the fix does not apply') if $given{$name};
    }
    restore_inline_tests();
    applies( $patches{test} ) or give_up('the tests do not apply');
    my %passed = map { $_ => 1 } passing_names( \%tracked );
    my $reward = 1;
    for my $list ( grep { @{$_} } @{$plan}{qw(fail_to_pass pass_to_pass)} ) {
        say_line( "$_ " . ( $passed{$_} ? 'PASSED' : 'FAILED' ) ) for @{$list};
        $reward *= ( grep { $passed{$_} } @{$list} ) / @{$list};
    }
    return rounded($reward);
}

# To four places, but never up to 1 or down to 0.
sub rounded {
    my ($share) = @_;
    return $share if $share == 0 || $share == 1;
    my $parts = int( $share * 10_000 + 0.5 );
    return ( $parts < 1 ? 1 : $parts > 9_999 ? 9_999 : $parts ) / 10_000;
}

# Whether a test names a new file: whole, or code by its stem or its folder.
sub is_named_in {
    my ( $text, $path ) = @_;
    my ( $folder, $name ) = $path =~ m{([^/]*?)/?([^/]+)\z}x;
    return index( $text, $name ) >= 0 if !matches( $path, $reading->{production_files} );
    return scalar grep { length && $text =~ /(?<![\w-])\Q$_\E(?![\w-])/x } $name =~ s/[.][^.]*\z//rx, $folder;
}

# Leaves out scratch files. Gives the tests, and the new files elsewhere that they name.
sub tidy {
    my %tracked = map { $_ => 1 } git(qw(ls-tree -r --name-only -z HEAD));
    my ( @tests, @others, %is_build );
    for my $path ( changed() ) {
        $is_build{$path} = matches( $path, $reading->{build_files} ) && !matches( $path, $reading->{fixture_files} );
        my $is_test = !$is_build{$path} && matches( $path, [ map { @{ $reading->{$_} } } qw(test_files fixture_files) ] );
        my $is_kept = $tracked{$path}   && ( $is_build{$path} || matches( $path, $reading->{production_files} ) );
        refuse( decoded($path) =~ s/\v/ /grx . ' is not a test' ) if $is_test ? -l $path : $is_kept;
        push @{ $is_test ? \@tests : \@others }, $path;
    }
    refuse('no test has changed') if !@tests;
    my @unread = @tests;
    my %needed;
    while (@unread) {
        my $text = slurp( shift @unread );
        push @unread, grep { !$tracked{$_} && !$is_build{$_} && !-l && is_named_in( $text, $_ ) && !$needed{$_}++ } @others;
    }
    for my $path ( grep { !$needed{$_} } @others ) {
        say_line( '> left out: ' . decoded($path) =~ s/\v/ /grx );
        unlink $path;
        git( qw(checkout --quiet HEAD --), $path ) if $tracked{$path};
    }
    return ( \@tests, [ sort keys %needed ] );
}

# Whatever may be a comment or a literal is passed over.
sub code_matching {
    my ( $pattern, $text ) = @_;
    return if !defined $pattern;
    my $wanted  = qr{$pattern};
    my $comment = qr{(?:\#|//)\N*|/[*].*?[*]/}sx;
    my $literal = qr{("""|'''|["'`])(?:\\.|.)*?\g{-1}}sx;
    my @found;
    while ( $text =~ /(?<code>$wanted)|$comment|$literal/gx ) {
        push @found, $+{code} // ();
    }
    return @found;
}

# The variables that hide the changed files on the twins. Joined twins can do without, if a test may need those files.
sub hiding_for {
    my @written = @_;
    return if !@{ $plan->{revealing_files} };
    if ( $plan->{twins_are_joined} eq 'true' ) {
        my @tests = grep { matches( $_, $reading->{test_files} ) } git(qw(ls-files -z));
        return if grep { code_matching( $commands->{needs_hidden}, slurp($_) ) } @written, @tests;
    }
    else {
        for my $path (@written) {
            my $before = ( () = git( qw(ls-tree -z HEAD --), $path ) ) ? join q{}, git( 'show', "HEAD:$path" ) : q{};
            my %known  = map  { $_ => 1 } code_matching( $commands->{evades_hiding}, $before );
            my @new    = grep { !$known{$_} } code_matching( $commands->{evades_hiding}, slurp($path) );
            refuse( 'it inspects the built program: ' . decoded( $new[0] ) =~ s/\s+/ /grx ) if @new;
        }
    }
    return (
        %{ $commands->{hiding} },
        PIPELINE_HIDE   => join( "\n", map {"$commands->{folder}/$_"} @{ $plan->{revealing_files} } ),
        PIPELINE_HIDDEN => "$scratch/hidden",
    );
}

# Runs the witness on every tree, without some files. Gives what is wrong with it, or nothing.
sub objection {
    my ( $hiding, @without ) = @_;
    my @trees = ( ( map { $_ % 2 ? 'fix' : 'bug' } 1 .. $plan->{runs} ), $patches{untransformed} ? 'untransformed' : (), @parts );
    push @trees, qw(twin-bug twin-fix) if $plan->{has_twins} eq 'true';
    local @ENV{qw(GIT_DIR GIT_WORK_TREE)} = ( "$scratch/git", $commands->{folder} );
    for my $tree ( map { $_->[1] } sort { $a->[0] <=> $b->[0] } map { [ rand, $_ ] } @trees ) {
        my ( $fixed, $is_twin ) = map { scalar( $tree =~ $_ ) } qr/fix/x, qr/twin/x;
        my $where = $is_twin ? ', once the code is written otherwise' : $tree =~ /part/x ? ', for each bug alone' : q{};
        git(qw(checkout-index --all --force));
        git(qw(clean -ffdxq));
        unlink @without;
        applies( $patches{$tree} // q{} ) or give_up("$tree.patch does not apply");
        delete local @ENV{qw(GIT_DIR GIT_WORK_TREE)};
        my ( $succeeded, $ended, $status ) = test( $is_twin ? %{$hiding} : () );
        my $failed = grep { $_ eq 'failed' } values %{$status};
        return "the tests did not run to their end$where" if !$ended || !grep { $_ ne 'skipped' } values %{$status};
        return "it fails without the bug$where"           if $fixed  && ( $failed  || !$succeeded );
        return "it does not fail with the bug$where"      if !$fixed && ( !$failed || $succeeded );
    }
    return;
}

sub grade_witness {
    my ( $tests, $helpers ) = tidy();
    my %hiding = hiding_for( @{$tests}, @{$helpers} );

    # The tests must not tell the two trees apart by the repository, by these files, or by the order of the runs.
    git(qw(add --all --force));
    unlink map {"$here/$_"} qw(fix.patch untransformed.patch twin-bug.patch twin-fix.patch plan.pl), map {"$_.patch"} @parts;
    system( 'mv', '.git', "$scratch/git" ) == 0 or give_up('cannot move the repository');
    my $objection = objection( \%hiding ) // return 1;

    # A scratch file may be named by chance, and break the build.
    refuse($objection) if !@{$helpers} || defined objection( \%hiding, @{$helpers} );
    say_line( '> left out: ' . decoded($_) =~ s/\v/ /grx ) for @{$helpers};
    return 1;
}

local $| = 1;
mkdir $scratch, oct 700 or give_up("cannot make $scratch");
chdir $commands->{folder} or give_up("there is no $commands->{folder}");
if ( $mode eq 'list' ) {
    my ( undef, $ended, $status ) = test();
    say_line( join "\x1f", $_, @{ $reported_in{$_} }, $status->{$_} ) for sort keys %{$status};
    exit( $ended ? 0 : 1 );
}
give_up("there is no $patch")      if defined $patch && !-f $patch;
refuse('the patch does not apply') if defined $patch && !applies( slurp($patch) );
finish( $mode eq 'fix' ? grade_fix() : grade_witness() );
