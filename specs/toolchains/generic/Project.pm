# Builds a tree with the subject's own command, and changes its files for tracing and for hiding.
package Project;
use strict;
use warnings;
use Exporter 'import';

our @EXPORT_OK = qw(read_file write_file times_of_files build keep_built restore_built hide);

# The first goes with the build's output between commands, and the second stays.
my ( $BUILT, $KEPT ) = ( '.pipeline/built', '.pipeline/kept' );

# A missing file reads as empty.
sub read_file {
    my ($path) = @_;
    open my $file, '<:raw', $path or return q{};
    my $text = do { local $/ = undef; <$file> };
    close $file;
    return $text // q{};
}

sub write_file {
    my ( $path, $text, $mode ) = @_;
    open my $file, $mode // '>', $path or die "$path: $!\n";
    print {$file} $text;
    close $file or die "$path: $!\n";
    return;
}

# Each file and folder of the tree, with a text that changes when it is written.
sub times_of_files {
    open my $pipe, '-|', qw(find . -mindepth 1 -path ./.pipeline -prune -o -printf), '%P\0%C@ %s\0' or die "find: $!\n";
    my $listed = do { local $/ = undef; <$pipe> };
    close $pipe;
    return split /\0/, $listed // q{};
}

sub build {
    mkdir '.pipeline';
    unlink $BUILT, "$KEPT/tree.tar";
    supply_probes();
    if ( system( 'sh', '-ec', $ENV{PIPELINE_BUILD} // q{} ) != 0 ) {
        print "\npipeline: the build failed\n";
        exit 1;
    }
    return write_file( $BUILT, q{} );
}

# The direct runner builds a tree once, and gives each later run of it a copy of what that wrote.
sub keep_built {
    my %before = times_of_files();
    build();
    my %after   = times_of_files();
    my @written = grep { $after{$_} ne ( $before{$_} // q{} ) } sort keys %after;
    mkdir $KEPT;
    write_file( "$KEPT/list", join q{}, map { "./$_\0" } @written );
    system( qw(tar --format=posix --no-recursion --null -cf), "$KEPT/tree.tar", '-T', "$KEPT/list" ) == 0 or exit 1;
    return;
}

sub restore_built {
    return         if -e $BUILT;
    return build() if !-e "$KEPT/tree.tar";
    system( qw(tar -xof), "$KEPT/tree.tar" ) == 0 or exit 1;
    return;
}

# Python and Go cannot call a function that nothing has given them, and the project's command may set any search path.
sub supply_probes {
    my %files = times_of_files();
    my $tool  = unpack 'H*', "$ENV{PIPELINE_TOOLS}/probe.py";
    my $load  = "'_pipeline_probe' in __import__('builtins').__dict__ or "
      . "__import__('builtins').exec(__import__('pathlib').Path(__import__('os').fsdecode(b''.fromhex('$tool'))).read_text(), {});";
    my $support = read_file('.pipeline/probe.go.txt') || read_file('.pipeline/switch.go.txt');
    for my $path ( grep { /[.]py\z/ || ( $support && /[.]go\z/ ) } keys %files ) {
        my $text = read_file($path);
        if ( $path =~ /[.]py\z/ ) {
            write_file( $path, $text ) if $text =~ s/(?<!\{\}\);)(?=_pipeline_probe\(\d+\);)/$load/g;
        }
        elsif ( $text =~ /pipeline(?:Probe|Switch)\(/ && $text =~ /^(package \w+)/m ) {
            my $clause = $1;
            write_file( $path =~ s{[^/]*\z}{pipeline_support.go}r, "$clause\n$support" );
        }
    }
    return;
}

# Gives the words to put before the test command, so that the tests cannot read these files.
sub hide {
    my @given = @_;
    my @paths = grep { -f } @given;
    my $hider = "$ENV{PIPELINE_TOOLS}/hide.sh";
    return ( 'sh', $hider ) if !grep { /[.](?:py|go)\z/ } @paths;

    # Go compiles whatever has changed, so only its test programs go without the files.
    return ( 'env', "GOFLAGS=$ENV{GOFLAGS} -p=1 \"-exec=sh '$hider'\"" ) if !grep { /[.]py\z/ } @paths;

    # Python reads its source as it runs, so each file becomes a line that runs a copy in hexadecimal.
    for my $index ( grep { $paths[$_] =~ /[.]py\z/ } 0 .. $#paths ) {
        my ( $text, $copy ) = ( read_file( $paths[$index] ), "$ENV{PIPELINE_HIDDEN}.$index" );
        write_file( $copy, unpack 'H*', $text );
        my $source = "bytes.fromhex(__import__('pathlib').Path(bytes.fromhex('@{[ unpack 'H*', $copy ]}').decode()).read_text())";
        write_file( $paths[$index], "exec(compile($source, __file__, 'exec'))\n" . "\n" x ( $text =~ tr/\n// ) );
    }
    write_file( $ENV{PIPELINE_HIDDEN}, q{} );
    return;
}

1;
